ALL += build/libwarphsm.so
TEST_NEEDS += build/libwarphsm.so

# Go's cache decides what is stale, so the recipe always runs.
.PHONY: build/libwarphsm.so
build/libwarphsm.so:
	go build -buildmode=c-shared -o $@ \
		-ldflags='-w -extldflags "-Wl,--version-script=$(CURDIR)/cshim/exports.map,-soname,libwarphsm.so"' ./cshim
