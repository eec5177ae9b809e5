# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# Packages of any Debian release, whichever the host runs. apt keeps their lists
# in the cache, and they are unpacked there, never installed.

keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# mirror Debian|Debian-Security
mirror() {
	local uri suffix=${1#Debian}

	if [ -n "${DEBIAN_MIRROR:-}" ]; then
		echo "${DEBIAN_MIRROR%/}${suffix,,}"
		return
	fi
	# shellcheck disable=SC2016
	uri=$(apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p)
	[ -n "$uri" ] || die "apt knows no $1 archive. Run 'apt-get update'," \
		"or set DEBIAN_MIRROR to the address of a mirror."
	echo "$uri"
}

# sources RELEASE: as in sources.list.
sources() {
	local main security suite

	main=$(mirror Debian)
	security=$(mirror Debian-Security)
	for suite in "$main $1"{,-updates,-backports} "$security $1-security"; do
		echo "deb [arch=amd64 signed-by=$keyring] $suite main"
	done
}

fill_lists() {
	local dir=$1

	"$scripts/packages.sh" archive
	mkdir -p "$dir"/{lists,archives}/partial "$dir/empty"
	sources "$2" >"$dir/sources.list"
	cat >"$dir/apt.conf" <<-EOF
		Dir::Etc::SourceList "$dir/sources.list";
		Dir::Etc::SourceParts "$dir/empty";
		Dir::State::Lists "$dir/lists";
		Dir::State::status "/dev/null";
		Dir::Cache "$dir";
		Dir::Cache::pkgcache "pkgcache.bin";
		Dir::Cache::srcpkgcache "srcpkgcache.bin";
		Acquire::Languages "none";
		APT::Sandbox::User "$(id -un)";
	EOF
	timeout --foreground 600 apt-get -c "$dir/apt.conf" -qq --error-on=any update
}

# in_archive RELEASE apt-get|apt-cache ARGUMENT...
in_archive() {
	local lists

	lists=$(cached "apt-$1" fill_lists "$1")
	timeout --foreground 1200 "$2" -c "$lists/apt.conf" "${@:3}"
}

forget_lists() {
	rm -f "$cache"/apt-*/complete
}

# field RELEASE PACKAGE NAME: from the version that apt would install.
field() {
	in_archive "$1" apt-cache show --no-all-versions "$2" | sed -n "s/^$3: //p"
}

# dependencies RELEASE PACKAGE REGEX
dependencies() {
	field "$1" "$2" Depends | tr -s ', ' '\n' | sed -En "/^($3)$/p"
}

# unpack RELEASE DIR PACKAGE...
unpack() {
	local release=$1 dir=$2 deb

	shift 2
	mkdir -p "$dir/debs"
	(cd "$dir/debs" && in_archive "$release" apt-get -q download "$@") ||
		die "If Debian has replaced these, run 'scripts/kernel.sh update'."
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$dir/debs"
}

# unpack_with_dependencies RELEASE DIR PACKAGE...
unpack_with_dependencies() {
	local packages

	packages=$(in_archive "$1" apt-get -s --no-install-recommends install "${@:3}" |
		awk '$1 == "Inst" { print $2 }')
	# shellcheck disable=SC2086
	unpack "$1" "$2" $packages
}
