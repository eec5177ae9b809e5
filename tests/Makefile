# SPDX-License-Identifier: GPL-2.0-only
#
# User-space programs: make -C tests O=<dir>
#
# In tools/ and guest/, NAME.c and the C files in NAME/ make one program, built
# as <dir>/{tools,guest}/NAME. Each example becomes <dir>/examples/NAME.
# rdsctl joins the tools.
# The target i386 builds the 32-bit <dir>/i386/guest/conformance.
# tools/lib/ is the library that tools and guest tests share. A program asks
# for other libraries with a line in one of its sources:
#
#	// LDLIBS: -lmnl

O ?= ../build/programs
override O := $(abspath $(O))

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes
TEST_FLAGS := -D_GNU_SOURCE -pthread -I../include/uapi -Itools
Q := $(if $(V),,@)

objects = $(patsubst %.c,$(O)/obj/%.o,$(1))
sources = $(wildcard $(1).c $(1)/*.c)
libraries = $(shell sed -n 's|^// LDLIBS:||p' $(call sources,$(1)))

LIBRARY := $(O)/obj/libtest.a
PROGRAMS := $(filter-out tools/lib,$(sort \
	$(basename $(wildcard tools/*.c guest/*.c)) \
	$(patsubst %/,%,$(dir $(wildcard tools/*/*.c guest/*/*.c)))))
EXAMPLES := $(patsubst ../Documentation/%.c,%,$(wildcard ../Documentation/examples/*.c))

.PHONY: all
all: $(addprefix $(O)/,$(PROGRAMS) $(EXAMPLES))
	@$(MAKE) -s -C ../scripts/rdsctl O=$(O)/tools CFLAGS="$(CFLAGS) -Werror"

# A cross compiler with its own C library, because gcc-multilib conflicts with
# every cross compiler, and libc6-dev-i386 can upgrade the host's C library.
I386_LIB := /usr/i686-linux-gnu/lib

.PHONY: i386
i386:
	@$(MAKE) --no-print-directory O=$(O)/i386 CC=i686-linux-gnu-gcc \
		LDFLAGS=-Wl,-I,$(I386_LIB)/ld-linux.so.2,-rpath,$(I386_LIB) \
		$(O)/i386/guest/conformance

$(O)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(Q)$(CC) $(WARNINGS) $(TEST_FLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(call objects,$(call sources,tools/lib))
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# Examples get nothing that a reader's own "cc example.c" would lack.
$(O)/examples/%: ../Documentation/examples/%.c Makefile
	@mkdir -p $(@D)
	@echo "  CC      examples/$*"
	$(Q)$(CC) $(WARNINGS) -I../include/uapi $(CFLAGS) $(LDFLAGS) -o $@ $<

.SECONDEXPANSION:
$(addprefix $(O)/,$(PROGRAMS)): $(O)/%: $$(call objects,$$(call sources,$$*)) $(LIBRARY)
	@mkdir -p $(@D)
	@echo "  LD      $*"
	$(Q)$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(call libraries,$*)

-include $(wildcard $(O)/obj/*/*.d $(O)/obj/*/*/*.d)
