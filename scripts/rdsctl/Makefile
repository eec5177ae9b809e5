# SPDX-License-Identifier: GPL-2.0-only
# make [O=<dir>]: builds <dir>/rdsctl. Needs libmnl.

O ?= ../../build/rdsctl
CFLAGS ?= -O2 -g
VERSION := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' ../../dkms.conf)
# Every command has the same parameters, whether it takes words or not.
WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-unused-parameter

$(O)/rdsctl: $(wildcard *.[ch]) ../../include/uapi/linux/rds_ib.h ../../dkms.conf Makefile
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -I../../include/uapi \
		$(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -lmnl
