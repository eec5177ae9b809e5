# SPDX-License-Identifier: GPL-2.0-only
#
# The parsers in user space, under libFuzzer: make -C tests/fuzz O=<dir> KERNEL_SOURCE=<dir>
#
# Lists, trees and bitmaps come from the kernel's tools/. kernel.h has the rest of what
# the module's sources need, and stands in for each header in EMPTY.

O ?= ../../build/fuzz
override O := $(abspath $(O))
MODULE := ../../net_rds_ib
TOOLS := $(KERNEL_SOURCE)/tools

CC := clang
# The tests ask which functions were reached, and an inlined one is not listed.
CFLAGS := -std=gnu2x -O2 -g -Wall -Werror -D_GNU_SOURCE -fno-strict-aliasing -fwrapv \
	-finline-hint-functions -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-fno-sanitize=null,object-size,pointer-overflow
KERNEL_FLAGS := -I. -I$(O)/include -I$(MODULE) -isystem $(TOOLS)/include \
	-idirafter ../../include -include kernel.h

EMPTY := $(addprefix $(O)/include/,net/checksum.h net/ipv6.h session/flow.h sock/sock.h \
	$(addprefix linux/,bvec.h highmem.h in.h ktime.h minmax.h mm.h mm_types.h refcount.h \
	slab.h spinlock.h uidgid.h uio.h workqueue.h))
HEADERS := $(wildcard *.h $(MODULE)/*/*.h ../../include/uapi/linux/*.h) $(EMPTY) Makefile
LIBRARY := $(addprefix $(TOOLS)/lib/,bitmap.c find_bit.c hweight.c rbtree.c vsprintf.c)
MACHINES := $(addprefix $(MODULE)/,lib/reason.c mem/dgram.c path/candidate.c path/path.c \
	path/width.c $(addprefix session/,bounce.c op.c rx.c stall.c state.c tx.c) \
	$(addprefix native/,active.c bounce.c carry.c control.c data.c grant.c health.c identity.c \
	initiator.c lane.c liveness.c order.c reassemble.c record.c spread.c state.c sweep.c \
	target.c wire.c))

.PHONY: all
all: $(addprefix $(O)/,connect exchange frames rdsv3 cmsgs table)

$(EMPTY):
	@mkdir -p $(@D) && touch $@

$(O)/connect: connect.c kernel.c $(addprefix $(MODULE)/,native/wire.c lib/reason.c v3/wire.c) \
	$(HEADERS)
$(O)/exchange: exchange.c $(addprefix $(MODULE)/key/,derive.c exchange.c) $(HEADERS)
$(O)/exchange: LDLIBS := -lcrypto
$(O)/frames: frames.c end.c kernel.c $(MACHINES) $(LIBRARY) $(HEADERS)
$(O)/rdsv3: rdsv3.c kernel.c $(MACHINES) $(LIBRARY) $(HEADERS) \
	$(addprefix $(MODULE)/v3/,conn.c receive.c refuse.c send.c wire.c)
$(O)/cmsgs: cmsgs.c kernel.c $(MODULE)/sock/cmsg.c $(HEADERS)
$(O)/cmsgs: KERNEL_FLAGS += -include socket.h
$(O)/table: table.c $(addprefix ../../scripts/rdsctl/,owners.c rules.c rules.h util.c) $(HEADERS)
$(O)/table: KERNEL_FLAGS := -I../../scripts/rdsctl -I../../include/uapi

$(O)/connect $(O)/exchange $(O)/frames $(O)/rdsv3 $(O)/cmsgs $(O)/table:
	$(CC) $(CFLAGS) $(KERNEL_FLAGS) -o $@ $(filter %.c,$^) $(LDLIBS)
