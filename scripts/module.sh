#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# module.sh KERNEL [MAKE_ARGUMENT...]
#
# Build the module for one of kernel.sh's kernels under build/, and print the
# path of the result. Before 6.13, an external module can only be built in its
# source directory, so each kernel gets a mirror of the sources, made of symlinks.
#
# Every build has W=1. With RDSIB_STRICT set, a warning about any file is a failure.
# shellcheck source=scripts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

[ $# -gt 0 ] || usage
name=$1
shift

"$scripts/packages.sh" module
kernel=$("$scripts/kernel.sh" "$name")
mirror=$root/build/$name/module
case $name in
debug)
	mirror+=${RDSIB_NEWEST:+-newest}
	set -- CONFIG_RDS_IB_KUNIT_TEST=y "$@"
	if [ -n "${RDSIB_COVERAGE:-}" ]; then
		mirror=$root/build/debug/counting
		set -- GCOV_PROFILE=y "$@"
	fi
	;;
arm64) set -- ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- "$@" ;;
esac
# A kernel that is only configured has no symbols to link with.
goal=modules result=rds_ib.ko
[ -e "$kernel/vmlinuz" ] || goal=rds_ib.o result=rds_ib.o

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

# A compiler warns only when it runs, so what it has said is kept.
warnings=$mirror/warnings
if [ -n "${RDSIB_STRICT:-}" ] && [ -s "$warnings" ]; then
	find "$mirror" \( -name '*.o' -o -name warnings \) -delete
fi
{ "$scripts/kmake.sh" "$kernel" M="$mirror" W=1 KCFLAGS=-g0 CONFIG_DEBUG_INFO_BTF_MODULES= \
	"$@" $goal 2>&1 >&3 | tee -a "$warnings"; } 3>&2 >&2
[ -z "${RDSIB_STRICT:-}" ] || [ ! -s "$warnings" ] || die "The build for $name has warnings."
echo "$mirror/$result"
