# Builds the suite and the files that it loads. ../src/lib.rs runs it, and sets:
#   OUT      the folder to build in
#   LIBRARY  the path of liblazyhip.so
#   the compilers, which come from `make_variables` in tests/support/src/compilers.rs
#
# It leaves two programs in OUT/bin: `suite`, whose kernels are there for gfx1030 and as PTX, and
# `suite-gfx1030`, which has no PTX, like the output of hipcc.
ifndef HIP_TO_HOST_OBJECT
$(error build the suite with: cargo run -p lazyhip-api-tests --example build_suite FOLDER LIBRARY)
endif
BIN := $(OUT)/bin

FLAGS := -std=c++17 -Wall -Werror -fPIC -I.
HOST := $(HIP_TO_HOST_OBJECT) $(FLAGS) -I../../../cabi/include -I../../support/c -Wno-deprecated-declarations
AMD := $(HIP_TO_CODE_OBJECT) $(FLAGS) -O2
PTX := $(HIP_TO_PTX) $(FLAGS) -O2
FOR_AMD := -targets=hipv4-amdgcn-amd-amdhsa--
FOR_NVIDIA := -targets=hip-nvptx64-nvidia-cuda--sm_60
# Objects that share a precompiled header also share its one marker symbol.
LINK += -s -pthread -Wl,--allow-multiple-definition

HEADERS := $(wildcard *.h device/*.h) ../../../cabi/include/lazyhip.h Makefile \
    ../../support/c/check.h ../../support/src/compilers.rs
CASES := $(patsubst %.cpp,$(OUT)/%.o,harness.cpp $(wildcard cases/*.cpp))
RUNTIME := $(OUT)/libamdhip64.so

all: $(addprefix $(BIN)/,suite suite-gfx1030 plugin.so managed.so variables.bundle kernels.bundle kernels.co \
    kernels.ptx kernels.cubin kernels-v5.co kernels-generic-v6.co kernels-gfx1030.bundle kernels-gfx803.bundle \
    kernels-zstd.bundle lifetime.co multi_grid.co)
.SECONDARY:
.DELETE_ON_ERROR:
$(shell mkdir -p $(BIN) $(OUT)/cases)

# Version 4 is the one in which clang lets a block be partial.
$(BIN)/%.co: device/%.hip $(HEADERS)
	$(AMD) --offload-arch=gfx1030 -mcode-object-version=4 $< -o $@
$(BIN)/%-v5.co: device/%.hip $(HEADERS)
	$(AMD) --offload-arch=gfx1030 -mcode-object-version=5 $< -o $@
$(BIN)/%-generic-v6.co: device/%.hip $(HEADERS)
	$(AMD) --offload-arch=gfx10-3-generic -mcode-object-version=6 -w $< -o $@
$(OUT)/%-gfx803.co: device/%.hip $(HEADERS)
	$(AMD) --offload-arch=gfx803 $< -o $@
$(BIN)/%.ptx: device/%.hip $(HEADERS)
	$(PTX) $< -o $@
$(BIN)/%.cubin: $(BIN)/%.ptx
	$(PTX_TO_CUBIN) $< -o $@

$(BIN)/%.bundle: $(BIN)/%.co $(BIN)/%.ptx
	$(BUNDLE) $(FOR_AMD)gfx1030 -input=$< $(FOR_NVIDIA) -input=$(word 2,$^) -output=$@
$(BIN)/%-zstd.bundle: $(BIN)/%.co $(BIN)/%.ptx
	$(BUNDLE) $(FOR_AMD)gfx1030 -input=$< $(FOR_NVIDIA) -input=$(word 2,$^) -output=$@ -compress
$(BIN)/%-gfx1030.bundle: $(BIN)/%.co
	$(BUNDLE) $(FOR_AMD)gfx1030 -input=$< -output=$@
$(BIN)/%-gfx803.bundle: $(OUT)/%-gfx803.co
	$(BUNDLE) $(FOR_AMD)gfx803 -input=$< -output=$@

REGISTER = $(HOST) -Xclang -fcuda-include-gpubinary -Xclang $(word 2,$^) $< -o $@
$(OUT)/%.o: device/%.hip $(BIN)/%.bundle
	$(REGISTER)
$(OUT)/%-gfx1030.o: device/%.hip $(BIN)/%-gfx1030.bundle
	$(REGISTER)
$(OUT)/%.o: %.cpp $(OUT)/headers.pch
	$(HOST) -Xclang -include-pch -Xclang $(OUT)/headers.pch $< -o $@
$(OUT)/headers.pch: $(HEADERS)
	echo '#include "graphs.h"' > $(OUT)/headers.cpp
	$(HOST) -Xclang -emit-pch -fpch-instantiate-templates $(OUT)/headers.cpp -o $@

# No package has HIP 7's library, so the programs link to an empty one with its name and lazyhip's exports.
$(RUNTIME): $(LIBRARY)
	nm -D --defined-only $< | sed -n 's/.* [TW] \(.*\)@@\(hip_.*\)/\2 \1/p' | sort > $@.exports
	awk '$$1 != node { print (node ? "};" : "") $$1 " {"; node = $$1 } { print $$2 ";" } END { print "};" }' $@.exports > $@.map
	awk '{ print "void " $$2 "(void) {}" }' $@.exports | \
	    $(CC) -x c - -shared -fPIC -Wl,-soname,libamdhip64.so.7,--version-script=$@.map -o $@

$(BIN)/suite: $(CASES) $(OUT)/kernels.o $(OUT)/variables.o $(RUNTIME)
	$(LINK) $^ -o $@
$(BIN)/suite-gfx1030: $(CASES) $(OUT)/kernels-gfx1030.o $(OUT)/variables-gfx1030.o $(RUNTIME)
	$(LINK) $^ -o $@
$(BIN)/%.so: $(OUT)/%.o $(RUNTIME)
	$(LINK) -shared $^ -o $@
