# SPDX-License-Identifier: GPL-2.0-only
# "make rpm" defines rds_ib_version, and builds in a copy of the checkout.
%global debug_package %{nil}
%global _build_id_links none

Name:           rds-ib
Version:        %{rds_ib_version}
Release:        1%{?dist}
Summary:        Reliable datagram sockets over RDMA
License:        GPL-2.0-only
BuildRequires:  gcc make libmnl-devel

%description
The rds_ib module provides AF_RDS over InfiniBand, RoCE and iWARP.

%package dkms
Summary:        Reliable datagram sockets over RDMA (DKMS source)
BuildArch:      noarch
Requires:       dkms gcc make
Requires(posttrans): dkms
Requires(preun): dkms
Recommends:     rds-ib-tools

%description dkms
The rds_ib module provides AF_RDS over InfiniBand, RoCE and iWARP, with
failover between adapters. It takes the place of the kernel's rds_rdma.

%package tools
Summary:        Reliable datagram sockets over RDMA (tools)
Requires:       iproute kmod procps-ng

%description tools
rdsctl shows and steers the sessions, sockets and devices of the rds_ib
module. Also holds its header, its manual and a Wireshark dissector.

%build
make rdsctl

%install
make install-source install-conf install-tools \
    DESTDIR=%{buildroot} PREFIX=/usr MODPROBE_DIR=/usr/lib/modprobe.d
# Some distributions have merged this with bin.
if [ %{_sbindir} != /usr/sbin ]; then
    mv %{buildroot}/usr/sbin %{buildroot}%{_sbindir}
fi
mkdir -p %{buildroot}/usr/share/doc/rds-ib-tools
cp -r README.md Documentation %{buildroot}/usr/share/doc/rds-ib-tools

# Not earlier: in an upgrade, the old package's removal comes after the new one's post.
%posttrans dkms
dkms install rds-ib/%{version}

%preun dkms
if [ -d /var/lib/dkms/rds-ib/%{version} ]; then
    dkms remove --all rds-ib/%{version}
fi

%files dkms
/usr/src/rds-ib-%{version}
/usr/lib/modprobe.d/rds-ib.conf

%files tools
%{_sbindir}/rdsctl
%{_sbindir}/rds-ib-upgrade
/usr/lib/systemd/system/rds-ib-keys.service
/usr/lib/systemd/system/rds-ib-table.service
/usr/lib/udev/rules.d/89-rds-ib.rules
/usr/include/linux/rds_ib*.h
/usr/share/bash-completion/completions/rdsctl
/usr/share/man/man8/rds*.8*
/usr/share/rds-ib
%doc /usr/share/doc/rds-ib-tools
