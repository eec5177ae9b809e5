# SPDX-License-Identifier: GPL-2.0-only
# Installing, for the Makefile at the top. DESTDIR stages the files, and runs
# neither depmod nor dkms.

PREFIX ?= /usr/local
MODPROBE_DIR ?= /etc/modprobe.d
VERSION := $(shell sh scripts/version.sh)
RELEASE = $(shell sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' "$(KDIR)/include/generated/utsrelease.h")
DKMS_SOURCE := $(DESTDIR)/usr/src/rds-ib-$(VERSION)
LIVE := $(if $(DESTDIR),: ,)
DKMS_KNOWN := $(if $(DESTDIR),,$(patsubst /var/lib/dkms/rds-ib/%/source,%, \
	$(wildcard /var/lib/dkms/rds-ib/*/source)))
dkms_remove = set -e; for version in $(1); do dkms remove --all "rds-ib/$$version"; done
STAMP := sed -i 's/^PACKAGE_VERSION=.*/PACKAGE_VERSION="$(VERSION)"/'

# source:destination under PREFIX
SHARED := scripts/rdsctl/rdsctl.8:share/man/man8/rdsctl.8 \
	scripts/rdsctl/completion.sh:share/bash-completion/completions/rdsctl \
	scripts/upgrade/rds-ib-upgrade.8:share/man/man8/rds-ib-upgrade.8 \
	scripts/systemd/89-rds-ib.rules:lib/udev/rules.d/89-rds-ib.rules \
	scripts/systemd/rds-ib-keys.service:lib/systemd/system/rds-ib-keys.service \
	scripts/systemd/rds-ib-table.service:lib/systemd/system/rds-ib-table.service \
	scripts/prometheus/rds-ib.rules.yml:share/rds-ib/rds-ib.rules.yml \
	scripts/wireshark/rds_ib.lua:share/rds-ib/rds_ib.lua \
	scripts/python/rds_ib.py:share/rds-ib/rds_ib.py \
	include/uapi/linux/rds_ib_socket.h:include/linux/rds_ib_socket.h \
	include/uapi/linux/rds_ib.h:include/linux/rds_ib.h

.PHONY: rdsctl install install-tools install-source install-conf install-dkms uninstall deb rpm

rdsctl:
	$(MAKE) -C scripts/rdsctl O="$(CURDIR)/build/rdsctl"

install-tools: rdsctl
	install -D -t "$(DESTDIR)$(PREFIX)/sbin" build/rdsctl/rdsctl scripts/upgrade/rds-ib-upgrade
	set -e; for pair in $(SHARED); do \
		install -D -m 644 "$${pair%:*}" "$(DESTDIR)$(PREFIX)/$${pair#*:}"; done

install-conf:
	install -D -m 644 scripts/modprobe.conf "$(DESTDIR)$(MODPROBE_DIR)/rds-ib.conf"

install-source:
	{ printf '%s\0' dkms.conf Kbuild scripts/version.sh; \
	  find include net_rds_ib -type f -name '*.[ch]' ! -name '*.mod.c' -print0; } | \
		xargs -0 sh -ec 'for f; do install -D -m 644 "$$f" "$$0/$$f"; done' "$(DKMS_SOURCE)"
	$(STAMP) "$(DKMS_SOURCE)/dkms.conf"

# Not modules_install, which fails noisily to sign with a distribution's key.
install: all install-tools install-conf
	$(CROSS_COMPILE)strip --strip-debug -o build/rds_ib.ko rds_ib.ko
	install -D -m 644 build/rds_ib.ko "$(DESTDIR)/lib/modules/$(RELEASE)/updates/rds_ib.ko"
	$(LIVE)depmod -a "$(RELEASE)"

# DKMS would keep an earlier build that has the same version. Others go once this one has built.
install-dkms: install-source install-tools install-conf
	$(if $(OFED),$(error DKMS cannot use OFED=. Link /usr/src/ofa_kernel/$(RELEASE) to that folder))
	$(call dkms_remove,$(filter $(VERSION),$(DKMS_KNOWN)))
	$(LIVE)dkms build "rds-ib/$(VERSION)"
	$(call dkms_remove,$(filter-out $(VERSION),$(DKMS_KNOWN)))
	$(LIVE)dkms install "rds-ib/$(VERSION)"

# Undoes install, for every kernel, and install-dkms. A loaded module stays loaded.
uninstall:
	$(call dkms_remove,$(DKMS_KNOWN))
	rm -rf "$(DKMS_SOURCE)" $(DKMS_KNOWN:%=/usr/src/rds-ib-%) "$(DESTDIR)$(PREFIX)/share/rds-ib"
	rm -f "$(DESTDIR)$(PREFIX)/sbin/rdsctl" "$(DESTDIR)$(PREFIX)/sbin/rds-ib-upgrade" \
		"$(DESTDIR)$(MODPROBE_DIR)/rds-ib.conf"
	for pair in $(SHARED); do rm -f "$(DESTDIR)$(PREFIX)/$${pair#*:}"; done
	set -e; for tree in "$(DESTDIR)"/lib/modules/*; do \
		set -- "$$tree"/updates/rds_ib.ko*; [ -e "$$1" ] || continue; \
		rm "$$@"; $(LIVE)depmod -a "$${tree##*/}"; done

# Packages are built in a copy, because that leaves its results beside the source.
define copy_source
	@scripts/packages.sh $@
	rm -rf build/$@ && mkdir -p build/$@/source
	cp -r Makefile Kbuild dkms.conf README.md Documentation debian include net_rds_ib scripts \
		build/$@/source
	$(STAMP) build/$@/source/dkms.conf
	sed -i '1s/(.*)/($(VERSION))/' build/$@/source/debian/changelog
endef

deb:
	$(copy_source)
	cd build/deb/source && env -u MAKEFLAGS dpkg-buildpackage --build=binary --no-sign
	rm -r build/deb/source
	@ls build/deb/*.deb

# Only an RPM distribution could check the spec's BuildRequires.
rpm:
	$(copy_source)
	cd build/rpm/source && env -u MAKEFLAGS rpmbuild -bb --build-in-place --nodeps \
		--define "_topdir $$PWD/rpmbuild" --define "rds_ib_version $(VERSION)" scripts/rds-ib.spec
	mv build/rpm/source/rpmbuild/RPMS/*/*.rpm build/rpm
	rm -r build/rpm/source
	@ls build/rpm/*.rpm
