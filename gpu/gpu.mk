CUDA_PACKAGES = cuda-nvcc-tools cuda-nvcc-impl cuda-driver-dev cuda-cudart-dev
CUDA_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/warphsm/cuda-12.9
# The first nvcc of CUDA 12 or later: the one that `make gpu` has fetched, or else the system's.
NVCC := $(realpath $(shell for nvcc in $(CUDA_CACHE)/bin/nvcc $$(command -v nvcc) /usr/local/cuda/bin/nvcc; do \
	$$nvcc --version 2>/dev/null | grep -q 'release 1[2-9]' && echo $$nvcc && break; done))
CUDA = $(patsubst %/bin/nvcc,%,$(NVCC))
CUDA_INCLUDE = $(addprefix -I,$(wildcard $(CUDA)/targets/*/include))
CUDA_GO = CGO_CFLAGS='-O2 -I$(CURDIR)/cmd/warphsm-gpu/include $(CUDA_INCLUDE)' \
	CGO_LDFLAGS='$(addprefix -L,$(wildcard $(CUDA)/targets/*/lib/stubs $(CUDA)/lib/*/stubs))'

# GPU_ARCHS lists the cards that get machine code, if nvcc knows them: by default those of this
# machine. Any other card's driver compiles the PTX, which is the oldest card's.
OWN_ARCHS = $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -Ex '(7\.5|([89]|[1-9][0-9])\.[0-9])' | tr -d .)
GPU_ARCHS ?= $(or $(OWN_ARCHS),75)
GPU_CODE = compute_75 $(filter $(GPU_ARCHS:%=sm_%),$(shell $(NVCC) --list-gpu-code))

PROGRAMS = $(basename $(notdir $(wildcard gpu/kernels/*.cu)))
# A release leaves out the programs that only tests use.
BUILT = $(filter-out $(if $(RELEASE),arithmetic cooperative planted sm9_edges),$(PROGRAMS))
# Those that multiply in FP64 have a second build, for cards that are slow at it.
FATBINS = $(patsubst %,cmd/warphsm-gpu/programs/%.fatbin,$(BUILT) $(addsuffix -integer,$(filter rsa,$(BUILT))))

ALL += $(if $(NVCC),build/warphsm-gpu,no-nvcc)
TEST_NEEDS += emulated

.PHONY: gpu carried vet-gpu test-driver cuda-toolchain no-nvcc emulated always build/warphsm-gpu build/emulated/warphsm-gpu
no-nvcc:
	@echo "There is no nvcc of CUDA 12 or later, so build/warphsm-gpu is not built and batches run on the CPU. 'make gpu' fetches one."

cuda-toolchain:
	$(if $(NVCC),,scripts/conda-env cuda-12.9 cuda-version=12.9 $(CUDA_PACKAGES) cuda-cuobjdump cuda-nvdisasm)

gpu: cuda-toolchain
	$(MAKE) build/warphsm-gpu

test-driver: build/warphsm-gpu build/stand-in/libcuda.so.1
	$(CUDA_GO) go vet -tags cuda ./cmd/warphsm-gpu
	$(CUDA_GO) LD_LIBRARY_PATH=$(CURDIR)/build/stand-in go test -count=1 -tags cuda ./cmd/warphsm-gpu

build/stand-in/libcuda.so.1: cmd/warphsm-gpu/testdata/driver.c build/kernels/options
	@mkdir -p $(@D)
	$(CC) -shared -fPIC -Wall -Werror $(CUDA_INCLUDE) -o $@ $<

CUDA13 = scripts/conda-env cuda-13.0 cuda-version=13.0 $(CUDA_PACKAGES)

# All that can be checked of the CUDA worker without a card. It works in a copy, so that tests which run meanwhile
# find no worker. The second build is without the fetched toolkit, so that the nvcc on PATH is the one.
vet-gpu: cuda-toolchain
	rm -rf build/vet && mkdir -p build/vet && cp -r $(filter-out build,$(wildcard *)) build/vet
	$(MAKE) -C build/vet test-driver
	prefix=$$($(CUDA13)) && \
		PATH="$$prefix/bin:$$PATH" $(MAKE) -C build/vet CUDA_CACHE=/nonexistent GPU_ARCHS=120 test-driver
	rm -rf build/vet

build/warphsm-gpu: $(FATBINS)
	rm -f $(filter-out $(FATBINS),$(wildcard cmd/warphsm-gpu/programs/*))
	$(CUDA_GO) go build -tags cuda -ldflags='-s -w' -o $@ ./cmd/warphsm-gpu

# This file changes with the toolkit and the cards, which then rebuilds every program. No code is
# for the host, so its compiler's version does not matter.
build/kernels/options: always
	@mkdir -p $(@D)
	@echo '$(NVCC) -allow-unsupported-compiler $(GPU_CODE:%=-gencode arch=compute_75,code=%) $(NVCCFLAGS)' >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

COMPILE = PATH="$(CUDA)/bin:$(CUDA)/nvvm/bin:$$PATH" $$(cat build/kernels/options) -fatbin -std=c++17 -Werror all-warnings \
	-Xfatbin -compress-all -MMD -MP -MF build/kernels/$(@F:.fatbin=.d) -o $@ $<
cmd/warphsm-gpu/programs/%.fatbin: gpu/kernels/%.cu build/kernels/options
	@mkdir -p $(@D)
	$(COMPILE)

cmd/warphsm-gpu/programs/%-integer.fatbin: gpu/kernels/%.cu build/kernels/options
	@mkdir -p $(@D)
	$(COMPILE) -DWEAK_FP64

# build/carried/run tests the assembly and the kernels on a machine that has no Go. Its packages are
# those that have assembly, or whose tests choose a path or take a worker.
CARRIED = $(sort scheduler $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.SFiles}} {{.TestImports}} {{.XTestImports}}{{end}}' \
	./gpu/... ./internal/... ./mechanisms/... | grep -E '\.s\b|/gputest|/isa' | cut -d' ' -f1 | cut -d/ -f4-))
carried: gpu
	rm -rf build/carried && mkdir -p build/carried/tests
	printf '%s\n' $(CARRIED) >build/carried/tests/packages
	xargs -a build/carried/tests/packages -I{} go test -c -ldflags='-s -w' -o build/carried/tests/{}/test ./{}
	cp -r --parents docs $(wildcard $(CARRIED:%=%/testdata)) build/carried/tests
	cp build/warphsm-gpu build/carried/tests
	tar c -C build/carried/tests . | xz --x86 --lzma2=preset=1,dict=128MiB >build/carried/tests.tar.xz
	rm -r build/carried/tests && cp scripts/run-carried build/carried/run

# The emulated worker runs the same programs on the processor, for tests.
emulated: build/emulated/warphsm-gpu $(PROGRAMS:%=build/emulated/%.so)

build/emulated/warphsm-gpu:
	go build -o $@ ./cmd/warphsm-gpu

EMULATE = $(CXX) -x c++ -std=c++17 -O1 -shared -fPIC -fvisibility=hidden -fno-strict-aliasing -Wall -Wextra -Werror -MMD -MP -o $@ $<
build/emulated/%.so: gpu/kernels/%.cu
	@mkdir -p $(@D)
	$(EMULATE)

build/emulated/%-traced.so: gpu/kernels/%.cu
	@mkdir -p $(@D)
	$(EMULATE) -fsanitize=kernel-address -Wl,-Bsymbolic

-include $(wildcard build/kernels/*.d build/emulated/*.d)
