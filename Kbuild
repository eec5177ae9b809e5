# SPDX-License-Identifier: GPL-2.0-only

obj-m := rds_ib.o

ccflags-y := -I$(src)/net_rds_ib -I$(src)/include

rds_ib-y := net_rds_ib/main.o
rds_ib-y += $(addprefix net_rds_ib/proto/, \
	control.o data.o dgram.o liveness.o reason.o route.o rx.o stall.o state.o tx.o wire.o)

include $(src)/tests/kunit/Kbuild
