# Builds app/, a folder that runs on any machine, with or without ROCm: the application, its HIP plugin, and a copy of
# lazyhip under the name of the runtime that the plugin links.

# The AMD GPUs to support. gfx1030 also serves the CPU and NVIDIA.
TARGETS = gfx1030
# Spaces and accents in this path come with backslashes, for the shell.
STAND_INS = $(shell pkg-config --variable=standindir lazyhip)

all: app/primes app/libprimes.so

app/primes: application.c | app
	$(CC) -O2 $< -ldl -o $@

# $ORIGIN makes the plugin look in its own folder before the system's.
app/libprimes.so: primes.hip | app
	hipcc -O2 -fPIC -shared $(TARGETS:%=--offload-arch=%) '-Wl,-rpath,$$ORIGIN' $< -o $@
	runtime=$$(objdump -p $@ | grep -o 'libamdhip64\.so\.[0-9]*' | head -1) && cp $(STAND_INS)/$$runtime app

app:
	mkdir $@

.PHONY: all
.DELETE_ON_ERROR:
