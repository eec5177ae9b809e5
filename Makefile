# SPDX-License-Identifier: GPL-2.0-only
# The commands for people. Kbuild describes the module itself.

KDIR ?= /lib/modules/$(shell uname -r)/build
# Only a Debian host knows where to fetch a kernel.
STOCK := $(if $(shell grep -sx ID=debian /etc/os-release),6.12,installed)
FUZZ ?= connect exchange frames rdsv3 cmsgs table
MINUTES ?= 30
# Otherwise make sets this to the name of a program.
LINT :=
NEWEST :=
KEYS :=

PYTHON := PYTHONPATH="$(CURDIR)/scripts" /usr/bin/python3
PYTEST := /usr/bin/python3 -m pytest $(if $(T),-k "$(T)") \
	$(if $(filter 0,$(KMEMLEAK)),--no-kmemleak) $(PYTEST_ARGS)

.PHONY: all module demo shell check test soak coverage fuzz bench lint clean help
.NOTPARALLEL:

all:
	@test -f "$(KDIR)/Makefile" || { \
		echo "No kernel headers in $(KDIR)."; \
		echo "Install them (on Debian, linux-headers-$$(uname -r)),"; \
		echo "or name others with KDIR=<headers>."; \
		echo "'make demo' and 'make test' need none."; \
		exit 1; } >&2
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" $(if $(OFED),OFED="$(abspath $(OFED))") modules

include scripts/install.mk

module:
	@scripts/module.sh $(or $(KERNEL),debug)

demo:
	@scripts/packages.sh module rig programs demo
	@$(PYTHON) -m rig.demo $(or $(KERNEL),$(STOCK)) $(or $(PROVIDER),rxe)

shell:
	@scripts/packages.sh module rig programs demo
	@$(PYTHON) -c 'import rig; rig.build_programs()'
	@scripts/cluster --links 2 --kernel $(or $(KERNEL),$(STOCK)) \
		--provider $(or $(PROVIDER),rxe)

# Building first keeps the compiler's messages out of the test reports.
test: TESTS := not soak $(if $(NEWEST)$(RDSIB_COVERAGE),,and not slow)
soak: TESTS := soak or slow
test soak: export RDSIB_NEWEST := $(NEWEST)
test soak: export RDSIB_KEYS := $(KEYS)
test soak:
	@scripts/packages.sh archive module kernel rig programs test ib deb rpm fuzz $(filter soak,$@)
	@RDSIB_STRICT=$(NEWEST) scripts/module.sh debug >/dev/null
	@$(PYTEST) -m "$(TESTS)"
	@$(if $(filter soak,$@$(T)$(NEWEST)),$(MAKE) --no-print-directory test NEWEST=1)

check:
	@scripts/packages.sh archive module kernel rig programs test
	@for kernel in debug newest; do scripts/module.sh $$kernel -s >/dev/null || exit; done
	@$(PYTEST) --no-kmemleak -m check

coverage: export RDSIB_COVERAGE := $(CURDIR)/build/coverage
coverage:
	@rm -rf build/coverage && mkdir -p build/coverage
	@$(MAKE) --no-print-directory test KMEMLEAK=0
	@$(PYTHON) -m rig.coverage

fuzz:
	@for name in $(FUZZ); do mkdir -p build/fuzz/$$name.corpus && \
		scripts/fuzz.sh $$name -max_total_time=$$((60 * $(MINUTES))) \
			build/fuzz/$$name.corpus || exit; done

bench:
	@scripts/packages.sh module rig programs bench
	@scripts/module.sh 6.12 >/dev/null
	@$(PYTHON) -c 'import rig; rig.build_programs()'
	@$(PYTHON) tests/bench/bench.py $(BENCH)

lint:
	@scripts/lint.sh $(LINT)

clean:
	rm -rf build .tmp_* Module.symvers modules.order ofed.symvers probed.h
	find . -name .git -prune -o \( -name __pycache__ -o -name '*.o' \
		-o -name '*.o.d' -o -name '*.ko' -o -name '*.mod' \
		-o -name '*.mod.c' -o -name '.*.cmd' \) -prune -exec rm -r {} +

define HELP
make                  rds_ib.ko for the running kernel, or for KDIR=<headers>;
                      CONFIG_RDS_IB_V3=n leaves out the protocol of Linux's RDS,
                      and OFED=<folder> names a vendor's RDMA stack
make rdsctl           build/rdsctl/rdsctl; needs libmnl
make install          both, and a file for modprobe.d; PREFIX=/usr/local, DESTDIR=
make install-dkms     the same, with the module rebuilt for each new kernel
make uninstall        undo either
make deb              Debian packages of the module's source and of the tools
make rpm              the same as RPMs
make demo             two guests exchange datagrams; KERNEL=6.12|6.1|newest|installed
                      PROVIDER=ib uses software InfiniBand on 6.12, not soft-RoCE
make shell            a shell in those guests
make check            after an edit: KUnit, the conformance cases and one failover
make test             KUnit, guest and cluster tests; T=<pattern> picks some
                      and KMEMLEAK=0 saves time by not looking for leaks;
                      NEWEST=1 puts the newest kernel in the place of 6.12,
                      and KEYS=1 gives every node a cluster key
make soak             the long tests, then make test NEWEST=1; T=<pattern> picks some
make coverage         the lines that the tests on the debug kernel do not reach
make fuzz             the parsers under libFuzzer; FUZZ=<names>, MINUTES=30 each
make bench            benchmarks; BENCH=<options>, see BENCH=--help
make lint             static checks; LINT=<checks> picks from
                      layers, kernel, checkpatch, shell, flake8, mypy
make module           build/<kernel>/module/rds_ib.ko; KERNEL=debug, or as for demo
make clean            remove what was built here; the kernel cache stays

From "make deb" on, each installs the Debian packages that it lacks.
On another Linux, it names them.
endef

help:
	@:$(info $(HELP))
