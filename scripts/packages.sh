#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# packages.sh GROUP...
#
# See that the host has what packages.list names for these groups. On Debian,
# install what is missing. On any other Linux, name all of it, and fail.
# shellcheck source=scripts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

[ $# -gt 0 ] || usage
PATH=$PATH:/usr/sbin:/sbin

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# needs GROUP...: a package and its sign on each line.
needs() {
	local group python=3.11

	! grep -qsx 'VERSION_ID="13"' /etc/os-release || python=3.13
	for group; do
		awk -v group=",$group," '!/^#/ && index("," $1 ",", group) { print $2, $3; found = 1 }
			END { exit !found }' "$scripts/packages.list" || die "No such group: $group"
	done | sed "s/PYTHON/$python/" | sort -u
}

is_there() {
	case $1 in
	/*) [ -e "$1" ] ;;
	\<*) [ -e "/usr/include/${1//[<>]/}" ] ;;
	*.py) /usr/bin/python3 -c "import ${1%.py}" 2>/dev/null ;;
	*) command -v "$1" >/dev/null ;;
	esac
}

name_missing() {
	local package sign missing=

	while read -r package sign; do
		is_there "$sign" || missing+=$(printf '\n  %-32s%s' "$sign" "$package")
	done
	[ -z "$missing" ] || die "Install these. Beside each is its package in Debian.$missing"
}

install_missing() {
	local installed package missing=()
	local apt=(timeout --foreground 1200 env DEBIAN_FRONTEND=noninteractive
		   apt-get -q -o DPkg::Lock::Timeout=300)

	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
	while read -r package _; do
		grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0

	say "Installing ${missing[*]}"
	as_root "${apt[@]}" update >&2
	as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
}

wanted=$(needs "$@")
if on_debian; then
	install_missing <<<"$wanted"
else
	name_missing <<<"$wanted"
fi
