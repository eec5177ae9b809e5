#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# kmake.sh KERNEL_DIRECTORY MAKE_ARGUMENT...
#
# Run the make of a kernel that kernel.sh has put into the cache. One from a
# later Debian needs that release's compiler and C library, which then stand in
# for the host's.
# shellcheck source=scripts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

[ $# -gt 1 ] || usage
kernel=$1
shift

command=(make --no-print-directory -C "$kernel/build" -j"$(nproc)" "$@")
if [ -e "$kernel/toolchain" ]; then
	mounts=()
	for dir in bin lib lib64 libexec; do
		mounts+=(--ro-bind "$kernel/toolchain/usr/$dir" "/usr/$dir")
	done
	command=(bwrap --die-with-parent --dev-bind / / "${mounts[@]}" --setenv PATH /usr/bin
		 --setenv LC_ALL C "${command[@]}")
fi
exec timeout --foreground 3600 "${command[@]}"
