# Each part keeps its rules in a .mk file of its own, and adds to ALL and TEST_NEEDS.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
ALL = build/warphsm
TEST_NEEDS = build/warphsm
# Package erase needs the experiment to wipe registers and stacks. Preemption by signal would copy
# keys from registers to memory. With clobberfree the collector overwrites all that it frees, also the
# buffers of TLS and gRPC. The tag "erasing" says that a build has these flags; see erase/require.
export GOEXPERIMENT = runtimesecret
ERASING = -X runtime.godebugDefault=asyncpreemptoff=1,clobberfree=1

include $(wildcard */*.mk)

# Go's cache decides what is stale, so its recipes always run.
.PHONY: all demo test test-needs test-tools conda-tools clean build/warphsm
all: $(ALL)

build/warphsm:
	go build -tags erasing -ldflags='$(ERASING)' -o $@ ./cmd/warphsm

demo:
	@if command -v nvidia-smi >/dev/null || [ -e /dev/nvidiactl ]; then $(MAKE) -j$$(nproc) gpu || echo "The GPU worker is not built, so the demo runs on the CPU."; fi
	$(MAKE) build/warphsm build/libwarphsm.so
	build/warphsm demo

test: test-tools
	$(MAKE) -j$$(nproc) test-needs
	go test $(TESTFLAGS) ./...
	go -C internal/gen test $(TESTFLAGS) ./...
	go test $(TESTFLAGS) ./conformance -remote -skip '$(REMOTE_SKIP)'

test-needs: $(TEST_NEEDS)

test-tools:
	scripts/apt-need $$(cat .ci/packages/*.apt)

# What some tests would otherwise fetch when they come to it.
conda-tools:
	$(OPENSSL4)
	$(CUDA13)

clean:
	rm -rf build cmd/warphsm-gpu/programs
