# SPDX-License-Identifier: GPL-2.0-only

obj-m := rds_ib.o

ccflags-y := -I$(src)/net_rds_ib -I$(src)/include -I$(obj)
ccflags-y += -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

# This file may be a link to the one in the checkout.
version := $(shell sh $(dir $(realpath $(src)/Kbuild))scripts/version.sh)
CFLAGS_net_rds_ib/main.o := -DRDSIB_BUILD='"$(version)"'

rds_ib-y := net_rds_ib/main.o
rds_ib-y += $(addprefix net_rds_ib/lib/, \
	counters.o event.o net.o reason.o tunables.o)
rds_ib-y += $(addprefix net_rds_ib/key/, \
	cipher.o crypto.o derive.o exchange.o ring.o)
rds_ib-y += $(addprefix net_rds_ib/verbs/, \
	device.o domain.o ep.o event.o listener.o lobby.o mr.o poller.o pool.o proof.o \
	quirks.o rdma.o region_mr.o seal.o send.o span.o transfer.o)
rds_ib-y += $(addprefix net_rds_ib/mem/, \
	completion.o dgram.o grant.o operation.o pin.o region.o user.o zerocopy.o)
rds_ib-y += $(addprefix net_rds_ib/path/, \
	absent.o allow.o announce.o candidate.o conn.o local.o manager.o neighbour.o pairing.o \
	path.o peer.o throttle.o wide.o width.o)
rds_ib-y += $(addprefix net_rds_ib/session/, \
	accept.o binding.o bounce.o budget.o cgroup.o deliver.o flow.o loopback.o op.o \
	orphan.o port.o report.o rx.o sender.o service.o session.o share.o stall.o stallmap.o \
	state.o table.o tenant.o tick.o transport.o tx.o watch.o)
rds_ib-y += $(addprefix net_rds_ib/native/, \
	accept.o active.o addrs.o bounce.o carry.o control.o data.o grant.o grantor.o \
	handshake.o health.o identity.o initiator.o lane.o liveness.o ops.o order.o \
	reassemble.o receive.o record.o remote.o send.o spread.o state.o sweep.o target.o wire.o)
rds_ib-y += $(addprefix net_rds_ib/sock/, \
	arrival.o cmsg.o family.o memory.o name.o options.o recv.o reset.o send.o)
rds_ib-y += $(addprefix net_rds_ib/ctl/, \
	admin.o dump.o event.o info.o keys.o linux_counters.o netlink.o param.o sysctl.o)

# The protocol of Linux's own RDS. CONFIG_RDS_IB_V3=n leaves it out.
CONFIG_RDS_IB_V3 ?= y
ifeq ($(CONFIG_RDS_IB_V3),y)
ccflags-y += -DCONFIG_RDS_IB_V3
rds_ib-y += $(addprefix net_rds_ib/v3/, \
	conn.o evict.o grant.o ops.o receive.o refuse.o remote.o send.o traffic.o wire.o)
endif

# Installed sources have no tests.
-include $(src)/tests/kunit/Kbuild

# A vendor's RDMA stack: a folder with include/ and Module.symvers. By default the one
# that DOCA-OFED has built for this kernel, if any. An empty OFED= uses the kernel's own.
ofed_places := $(foreach base,/usr/src/ofa_kernel-dkms /usr/src/ofa_kernel, \
	$(base)/*/$(KERNELRELEASE) $(base)/$(KERNELRELEASE))
OFED ?= $(patsubst %/Module.symvers,%,$(firstword $(wildcard $(ofed_places:=/Module.symvers))))
ifneq ($(OFED),)
$(foreach file,Module.symvers include/rdma/ib_verbs.h, \
	$(if $(wildcard $(OFED)/$(file)),,$(error OFED=$(OFED) has no $(file))))
LINUXINCLUDE := -I$(OFED)/include -I$(OFED)/include/uapi $(LINUXINCLUDE)
ccflags-y += $(addprefix -include ,$(wildcard $(OFED)/include/linux/compat-2.6.h))
KBUILD_EXTRA_SYMBOLS += $(obj)/ofed.symvers

# modpost lets these symbols override the kernel's only if their modules' paths differ.
$(obj)/ofed.symvers: FORCE
	$(Q)sed 's|\t|\tofed/|2' $(OFED)/Module.symvers >$@

$(obj)/net_rds_ib/main.o: | $(obj)/ofed.symvers
endif

# probes.c must compile with no probe chosen. Otherwise a broken compiler or header
# would pass for an old kernel. That run comes last, to leave the list of headers.
probe = $(CC) $(c_flags) -Werror=incompatible-pointer-types -Werror=implicit-function-declaration \
	$(call cc-option,-Werror=discarded-qualifiers) -fsyntax-only $<
quiet_cmd_probe = PROBE   $@
      cmd_probe = : $(KERNELRELEASE); \
	for name in $$(sed -n 's/^.ifdef PROBE_//p' $<); do \
		if $(probe) -DPROBE_$$name 2>/dev/null; then echo "$(pound)define RDSIB_HAVE_$$name"; fi; \
	done >$@; $(probe)

targets += probed.h
$(obj)/probed.h: $(src)/net_rds_ib/probes.c FORCE
	$(call if_changed_dep,probe)

$(addprefix $(obj)/,$(rds_ib-y)): | $(obj)/probed.h
