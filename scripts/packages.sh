#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Install whichever Debian packages of the named groups are missing.
set -euo pipefail

declare -A groups=(
	[module]="make gcc gcc-12 libc6-dev libelf1 pahole kmod xz-utils"
	[kernel]="make gcc libc6-dev flex bison bc libelf-dev lz4 xz-utils perl"
	[rig]="python3 gcc libc6-dev qemu-system-x86 busybox-static cpio kmod
	       xz-utils iproute2 rdma-core ibverbs-providers"
	[programs]="make gcc libc6-dev libibverbs-dev librdmacm-dev libmnl-dev"
	[deb]="build-essential debhelper dh-dkms fakeroot libmnl-dev"
	[demo]="qperf"
	[bench]="gnuplot-nox"
	[test]="python3-pytest libpython3.11-testsuite qperf rdmacm-utils
	       openssh-client dropbear-bin socat tshark man-db
	       gcc-12-i686-linux-gnu libc6-dev-i386-cross"
	[fuzz]="make clang-14 libclang-rt-14-dev llvm-14"
	[soak]="dkms ccache bubblewrap git gcc-aarch64-linux-gnu"
	[lint]="sparse perl shellcheck flake8 mypy"
)

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

wanted=()
for group in "$@"; do
	read -r -d '' -a packages <<<"${groups[$group]:?no such group}" || true
	wanted+=("${packages[@]}")
done

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
missing=()
for package in "${wanted[@]}"; do
	grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing ${missing[*]}" >&2
apt=(timeout --foreground 1200 env DEBIAN_FRONTEND=noninteractive
     apt-get -q -o DPkg::Lock::Timeout=300)
as_root "${apt[@]}" update >&2
as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
