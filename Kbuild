# SPDX-License-Identifier: GPL-2.0-only

obj-m := rds_ib.o

ccflags-y := -I$(src)/net_rds_ib -I$(src)/include
ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

rds_ib-y := net_rds_ib/main.o
rds_ib-y += $(addprefix net_rds_ib/proto/, \
	control.o data.o dgram.o identity.o job.o liveness.o op.o pass.o reason.o route.o rx.o stall.o \
	state.o tx.o wire.o)
rds_ib-y += $(addprefix net_rds_ib/rdma/, \
	device.o ep.o event.o key.o listener.o local.o poller.o pool.o rxe.o send.o standin.o \
	transfer.o)
rds_ib-y += $(addprefix net_rds_ib/core/, \
	accept.o allow.o budget.o cgroup.o deliver.o flow.o gate.o loopback.o native.o neighbour.o notice.o \
	operation.o orphan.o pass.o path.o peer.o pin.o plan.o port.o region.o remote.o report.o \
	sender.o session.o spare.o stallmap.o table.o tenant.o transmit.o user.o zerocopy.o)
rds_ib-y += $(addprefix net_rds_ib/sock/, \
	cmsg.o family.o memory.o name.o options.o recv.o send.o)
rds_ib-y += $(addprefix net_rds_ib/diag/, \
	admin.o counters.o dump.o event.o info.o netlink.o sysctl.o)

# The protocol of Linux's own RDS. CONFIG_RDS_IB_V3=n leaves it out.
CONFIG_RDS_IB_V3 ?= y
ifeq ($(CONFIG_RDS_IB_V3),y)
ccflags-y += -DCONFIG_RDS_IB_V3
rds_ib-y += net_rds_ib/rdma/lease.o
rds_ib-y += $(addprefix net_rds_ib/v3/, \
	accept.o conn.o link.o move.o offer.o receive.o refuse.o send.o traffic.o wire.o)
endif

# Installed sources have no tests.
-include $(src)/tests/kunit/Kbuild
