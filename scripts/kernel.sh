#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Put a kernel into the cache, unless it is there, and print its directory.
#
#   kernel.sh 6.12|6.1   Debian's stock kernel
#   kernel.sh debug      built from Debian's source with debug.config
#   kernel.sh source     that source tree alone
#   kernel.sh arm64|no-ipv6   only configured, to compile against
#
# A kernel's directory holds vmlinuz, build/ (to compile modules against) and,
# for a stock kernel, lib/modules/. Packages are unpacked, never installed, so
# the host's /boot stays as it is.
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(readlink -f "$0")")
cache=${RDSIB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rds_ib}
source_package=linux-source-6.12

# A calling make must not pass its variables or job server to the kernel's.
unset MAKEFLAGS MAKELEVEL MFLAGS O M V C W

say() {
	echo "$*" >&2
}

die() {
	say "$*"
	exit 1
}

# field PACKAGE NAME: from the version that apt would install.
field() {
	local value

	value=$(apt-cache show --no-all-versions "$1" 2>/dev/null |
		sed -n "s/^$2: //p") || true
	[ -n "$value" ] || die "apt does not know $1: run 'apt-get update'." \
		"Debian 12 has the 6.12 kernel in bookworm-security."
	echo "$value"
}

# dependency PACKAGE REGEX: the first of its dependencies that matches.
dependency() {
	field "$1" Depends | tr -s ', ' '\n' | grep -x "$2" | sed -n 1p
}

# unpack DIR PACKAGE...
unpack() {
	local dir=$1 deb

	shift
	mkdir -p "$dir/debs"
	(cd "$dir/debs" && timeout --foreground 1200 apt-get -q \
		-o APT::Sandbox::User="$(id -un)" download "$@")
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$dir/debs"
}

# cached NAME FUNCTION ARG...: have FUNCTION DIR ARG... fill the entry, once.
cached() {
	local dir=$cache/$1 fill=$2

	shift 2
	mkdir -p "$cache"
	if [ ! -e "$dir/complete" ]; then
		(
			if ! flock -n 9; then
				say "Waiting for another run to finish $dir"
				flock -w 3600 9
			fi
			if [ ! -e "$dir/complete" ]; then
				rm -rf "$dir"
				mkdir "$dir"
				"$fill" "$dir" "$@" >&2
				touch "$dir/complete"
			fi
		) 9>"$dir.lock"
	fi
	echo "$dir"
}

fill_stock() {
	local dir=$1 release=$2 headers=linux-headers-$2 common kbuild

	say "Fetching Debian's kernel $release"
	common=$(dependency "$headers" 'linux-headers-.*-common')
	kbuild=$(dependency "$headers" 'linux-kbuild-.*')
	unpack "$dir" "linux-image-$release" "$headers" "$common" "$kbuild"

	[ -d "$dir/lib/modules/$release/kernel" ] ||
		{ rm -rf "${dir:?}/lib"; ln -s usr/lib "$dir/lib"; }
	PATH=$PATH:/usr/sbin:/sbin depmod -b "$dir" "$release"
	sed -i "s|/usr/src/|$dir/usr/src/|g" "$dir/usr/src/$headers/Makefile"
	ln -s "boot/vmlinuz-$release" "$dir/vmlinuz"
	ln -s "usr/src/$headers" "$dir/build"
}

fill_source() {
	local dir=$1

	say "Fetching $source_package"
	unpack "$dir/package" "$source_package"
	tar -C "$dir" --strip-components=1 -I 'xz -T0' \
		-xf "$dir/package/usr/src/$source_package.tar.xz"
	rm -r "$dir/package"
}

# options KERNEL
options() {
	grep -E '^(CONFIG_|# CONFIG_.* is not set$)' "$here/$1.config"
}

# Kconfig silently drops an option whose dependencies are not met.
check_options() {
	local kernel=$1 config=$2 line name lost=0

	while read -r line; do
		if [[ $line == '#'* ]]; then
			read -r _ name _ <<<"$line"
			grep -q "^$name=" "$config" || continue
		elif grep -qxF "$line" "$config"; then
			continue
		fi
		say "$kernel.config: not honoured: $line"
		lost=1
	done < <(options "$kernel")
	return $lost
}

# A value for KASAN_SANITIZE that make works out anew for each object.
sanitize_setting() {
	local checked excepted

	checked=$(grep '^[a-z]' "$here/debug.checked" | xargs)
	excepted=$(sed -n 's/^!//p' "$here/debug.checked" | xargs)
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
	local dir=$1 kernel=$2 source kmake

	shift 2
	"$here/packages.sh" kernel
	source=$(source_tree)
	kmake=(make -C "$source" O="$dir/build" -j"$(nproc)" "$@")

	"${kmake[@]}" -s tinyconfig >/dev/null
	options "$kernel" >>"$dir/build/.config"
	"${kmake[@]}" -s olddefconfig 2>"$dir/config.log" ||
		die "$(cat "$dir/config.log")"
	check_options "$kernel" "$dir/build/.config"
	if [ "$kernel" != debug ]; then
		timeout --foreground 1200 "${kmake[@]}" -s modules_prepare
		return
	fi

	say "Building the debug kernel, once (about 15 minutes on two cores)"
	timeout --foreground 3000 "${kmake[@]}" bzImage modules |
		show_progress
	cp "$dir/build/arch/x86/boot/bzImage" "$dir/vmlinuz"
}

source_tree() {
	local version

	version=$(field $source_package Version)
	cached "source-${version//\~/-}" fill_source
}

# own_kernel KERNEL MAKE_ARGUMENT...
own_kernel() {
	local version hash

	version=$(field $source_package Version)
	hash=$({ options "$1"; echo "$@"; } | sha256sum)
	cached "$1-${version//\~/-}-${hash:0:12}" fill_own "$@"
}

stock_kernel() {
	local image

	image=$(dependency "$1" 'linux-image-.*')
	cached "stock-${image#linux-image-}" fill_stock "${image#linux-image-}"
}

case ${1:-} in
6.12) stock_kernel linux-image-6.12-amd64 ;;
6.1) stock_kernel linux-image-amd64 ;;
debug) own_kernel debug {KASAN,UBSAN}_SANITIZE="$(sanitize_setting)" ;;
no-ipv6) own_kernel no-ipv6 ;;
arm64) own_kernel arm64 ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- ;;
source) source_tree ;;
*) die "usage: $0 6.12|6.1|debug|source|arm64|no-ipv6" ;;
esac
