ALL += build/libwarphsm.so
TEST_NEEDS += build/libwarphsm.so

# Go's cache decides what is stale, so the recipe always runs.
# Package erase needs the experiment. Preemption by signal would copy keys from registers to memory.
.PHONY: build/libwarphsm.so build/race/libwarphsm.so
build/libwarphsm.so build/race/libwarphsm.so:
	GOEXPERIMENT=runtimesecret go build $(RACE) -buildmode=c-shared -o $@ \
		-ldflags='-w -X runtime.godebugDefault=asyncpreemptoff=1 -extldflags "-Wl,--version-script=$(CURDIR)/cshim/exports.map,-soname,libwarphsm.so $(LINK_AT)"' ./cshim
