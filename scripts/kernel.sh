#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# kernel.sh KERNEL
#
# Put a kernel into the cache, unless it is there, and print its directory.
#
#   6.1, 6.12, ...   Debian's latest stock kernel of that series
#   newest           that of the highest series, backports included
#   installed        the host's own, with its headers
#   debug            6.12, built from Debian's source with debug.config; or the
#                    highest series, if RDSIB_NEWEST is set
#   arm64, no-ipv6   6.12, only configured, to compile against
#   source           the source tree of 6.12 alone
#
# "kernel.sh series" lists the series that Debian has. They stay as they are
# until "kernel.sh update".
#
# A kernel's directory holds vmlinuz, build/ (for kmake.sh) and, for a stock
# kernel, lib/modules/.
# shellcheck source=scripts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"
# shellcheck source=scripts/archive.sh
. "$scripts/archive.sh"

# The kernels of the older release build with the compilers of either.
older=bookworm newer=trixie
debug_series=6.12
newest=${RDSIB_NEWEST:+newest}

# kernels RELEASE: the names, as in uname -r, of those with both an image and
# headers. The highest is last.
kernels() {
	in_archive "$1" apt-cache pkgnames linux- |
		sed -En 's/^linux-(image|headers)-([0-9]+\.[0-9.-]+(\+deb[0-9]+)?-amd64)$/\2/p' |
		sort -V | uniq -d
}

all_series() {
	{ kernels $older; kernels $newer; } | grep -oE '^[0-9]+\.[0-9]+' | sort -uV
}

# find_kernel SERIES|newest: sets series, release and kernel.
find_kernel() {
	series=$1
	[ "$series" != newest ] || series=$(all_series | tail -1)
	for release in $older $newer; do
		kernel=$(kernels "$release" | sed -n "/^${series/./\\.}[.+-]/p" | tail -1)
		[ -z "$kernel" ] || return 0
	done
	die "Debian has no kernel $series, only: $(all_series | xargs)"
}

# fill_toolchain DIR COMPILER: all that kbuild runs, for kmake.sh.
fill_toolchain() {
	say "Fetching $2 of Debian $newer"
	unpack_with_dependencies $newer "$1" "$2" make pahole libssl3t64 \
		bash dash coreutils diffutils findutils grep mawk sed
	ln -s mawk "$1/usr/bin/awk"
}

fill_stock() {
	local dir=$1 image=linux-image-$kernel headers=linux-headers-$kernel parts compiler

	say "Fetching Debian's kernel $kernel"
	parts=$(dependencies "$release" "$image" 'linux-(base|binary|modules)-.*'
		dependencies "$release" "$headers" 'linux-(headers|kbuild)-.*')
	# shellcheck disable=SC2086
	unpack "$release" "$dir" "$image" "$headers" $parts

	[ -d "$dir/lib/modules/$kernel/kernel" ] ||
		{ rm -rf "${dir:?}/lib"; ln -s usr/lib "$dir/lib"; }
	PATH=$PATH:/usr/sbin:/sbin depmod -b "$dir" "$kernel"
	sed -i "s|/usr/src/|$dir/usr/src/|g" "$dir/usr/src/$headers/Makefile"
	ln -sr "$(find "$dir" -type f -name 'vmlinuz*' -print -quit)" "$dir/vmlinuz"
	ln -s "usr/src/$headers" "$dir/build"
	[ "$release" != $older ] || return 0
	compiler=$(dependencies "$release" "$headers" 'gcc-.*')
	compiler=${compiler%-for-host}
	ln -sr "$(cached "$newer-$compiler" fill_toolchain "$compiler")" "$dir/toolchain"
}

# fill_installed DIR IMAGE
fill_installed() {
	mkdir -p "$1/lib/modules"
	ln -s "/lib/modules/$kernel" "$1/lib/modules"
	ln -s "/lib/modules/$kernel/build" "$1"
	ln -s "$2" "$1/vmlinuz"
}

# The running one if it will do, or else the highest.
installed_kernel() {
	local image

	for kernel in $(uname -r; find /lib/modules/ -maxdepth 1 -printf '%P\n' | sort -rV); do
		[ -e "/lib/modules/$kernel/build/Makefile" ] || continue
		for image in "/lib/modules/$kernel/vmlinuz" "/boot/vmlinuz-$kernel"; do
			[ -r "$image" ] || continue
			cached "installed-$kernel" fill_installed "$image"
			return
		done
	done
	die "No kernel in /lib/modules has both its headers and an image that you may read."
}

fill_source() {
	local dir=$1 package=linux-source-$series

	say "Fetching $package"
	unpack "$release" "$dir/package" "$package"
	tar -C "$dir" --strip-components=1 -I 'xz -T0' -xf "$dir/package/usr/src/$package.tar.xz"
	rm -r "$dir/package"
}

# options KERNEL: debug-newest has those of debug, as amended by its own.
options() {
	local files=("$scripts/$1.config")

	[ "$1" != debug-newest ] || files=("$scripts/debug.config" "${files[@]}")
	grep -hE '^(CONFIG_|# CONFIG_.* is not set$)' "${files[@]}" | tac |
		awk 'match($0, /CONFIG_[A-Za-z0-9_]+/) && !seen[substr($0, RSTART, RLENGTH)]++' | tac
}

# Kconfig silently drops an option whose dependencies are not met.
check_options() {
	local kind=$1 config=$2 line name lost=0

	while read -r line; do
		if [[ $line == '#'* ]]; then
			read -r _ name _ <<<"$line"
			grep -q "^$name=" "$config" || continue
		elif grep -qxF "$line" "$config"; then
			continue
		fi
		say "$kind.config: not honoured: $line"
		lost=1
	done < <(options "$kind")
	return $lost
}

# A value for KASAN_SANITIZE that make works out anew for each object.
sanitize_setting() {
	local checked excepted

	checked=$(grep '^[a-z]' "$scripts/debug.checked" | xargs)
	excepted=$(sed -n 's/^!//p' "$scripts/debug.checked" | xargs)
	echo "\$(if \$(filter-out $excepted,\$(filter $checked,\$@)),,n)"
}

show_progress() {
	local step count=0

	while read -r step _; do
		if [ "$step" = CC ] && ((++count % 100 == 0)); then
			say "  $count files compiled"
		fi
	done
}

# fill_own DIR KERNEL MAKE_ARGUMENT...
fill_own() {
	local dir=$1 kind=$2 source kmake

	shift 2
	"$scripts/packages.sh" kernel
	source=$(source_tree)
	kmake=(make -C "$source" O="$dir/build" -j"$(nproc)" "$@")

	"${kmake[@]}" -s tinyconfig >/dev/null
	options "$kind" >>"$dir/build/.config"
	"${kmake[@]}" -s olddefconfig 2>"$dir/config.log" ||
		die "$(cat "$dir/config.log")"
	check_options "$kind" "$dir/build/.config"
	if [[ $kind != debug* ]]; then
		timeout --foreground 1200 "${kmake[@]}" -s modules_prepare
		return
	fi

	say "Building the debug kernel $series, once (about 10 minutes on two cores)"
	timeout --foreground 3000 "${kmake[@]}" bzImage modules |
		show_progress
	cp "$dir/build/arch/x86/boot/bzImage" "$dir/vmlinuz"
}

source_version() {
	field "$release" "linux-source-$series" Version | tr '~' -
}

source_tree() {
	local version

	version=$(source_version)
	cached "source-$version" fill_source
}

# own_kernel KERNEL MAKE_ARGUMENT...
own_kernel() {
	local version hash

	version=$(source_version)
	hash=$({ options "$1"; echo "$@"; } | sha256sum)
	cached "$1-$version-${hash:0:12}" fill_own "$@"
}

case ${1:-} in
[0-9]*.* | newest) find_kernel "$1" ;;
debug) find_kernel "${newest:-$debug_series}" ;;
no-ipv6 | arm64 | source) find_kernel $debug_series ;;
esac

case ${1:-} in
[0-9]*.* | newest) cached "stock-$kernel" fill_stock ;;
installed) installed_kernel ;;
debug) own_kernel "debug${newest:+-newest}" {KASAN,UBSAN}_SANITIZE="$(sanitize_setting)" ;;
no-ipv6) own_kernel no-ipv6 ;;
arm64) own_kernel arm64 ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- ;;
source) source_tree ;;
series) all_series ;;
update) forget_lists && all_series ;;
*) usage ;;
esac
