#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# module.sh 6.12|6.1|debug [MAKE_ARGUMENT...]
#
# Build the module for one of the rig's kernels under build/, and print the
# path of the result. These kernels can only build an external module in its
# source directory, so each gets a mirror of the sources, made of symlinks.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "$0")")")
name=${1:?usage: $0 6.12|6.1|debug [MAKE_ARGUMENT...]}
shift

unset MAKEFLAGS MAKELEVEL MFLAGS O
"$root/scripts/packages.sh" module
kernel=$("$root/scripts/kernel.sh" "$name")
mirror=$root/build/$name/${RDSIB_MIRROR:-module}
[ "$name" != debug ] || set -- CONFIG_RDS_IB_KUNIT_TEST=y "$@"

mkdir -p "$mirror"
exec 9>"$mirror.lock"
flock -w 1200 9

# Timestamps cannot tell that the kernel was replaced or the checkout moved.
origin="$root $kernel"
if [ "$(cat "$mirror/origin" 2>/dev/null)" != "$origin" ]; then
	find "$mirror" -mindepth 1 -delete
	echo "$origin" >"$mirror/origin"
fi

cd "$root"
find "$mirror" -xtype l -delete
for path in Kbuild include net_rds_ib tests/kunit; do
	[ ! -e $path ] || find $path -type f \
		\( -name '*.[ch]' -o -name Kbuild -o -name Makefile \)
done | while read -r file; do
	[ -L "$mirror/$file" ] && continue
	mkdir -p "$(dirname "$mirror/$file")"
	ln -s "$root/$file" "$mirror/$file"
done

timeout --foreground 1200 make --no-print-directory -C "$kernel/build" \
	M="$mirror" -j"$(nproc)" "$@" modules >&2
echo "$mirror/rds_ib.ko"
