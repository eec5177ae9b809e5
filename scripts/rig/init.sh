#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
# The initramfs's /init: enter the host's file system and start the agent.
# Any failure ends process 1, and the panic ends QEMU.
set -eu

/bin/busybox --install -s /bin
mkdir /proc /sys /host /new
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
read -r kernel </kernel
read -r checkout </checkout

while read -r module; do
	insmod "/modules/$module"
done </modules/order

mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 \
	host /host
mount --bind /host /new
mkdir /dev/pts /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t debugfs debugfs /sys/kernel/debug
mount -t tracefs tracefs /sys/kernel/tracing
mount -t cgroup2 cgroup2 /sys/fs/cgroup
for dir in tmp run var/tmp; do
	mount -t tmpfs tmpfs /new/$dir
done

mkdir /new/run/host /new/run/bin
mount --bind /host /new/run/host
cp /agent /new/run/bin/
cp /bin/busybox /new/run/
cat >/new/run/bin/modprobe <<EOF
#!/bin/sh
exec /sbin/modprobe -C /dev/null -d '/run/host$kernel' "\$@"
EOF
chmod +x /new/run/bin/modprobe
echo /run/bin/modprobe >/proc/sys/kernel/modprobe

# The host announces the port some time after the driver has loaded.
until port=$(ls /dev/vport*p1 2>/dev/null); do
	usleep 10000
done

for online in /sys/devices/system/cpu/cpu[1-9]*/online; do
	[ ! -e "$online" ] || echo 1 >"$online"
done

# The fresh /tmp, or another of the mounts above, may hide the checkout.
mount --bind /dev /new/dev
mount --move /dev/pts /new/dev/pts
mount --move /dev/shm /new/dev/shm
mkdir -p "/new$checkout"
mount --bind "/host$checkout" "/new$checkout"
mount --move /sys /new/sys
mount --move /proc /new/proc

export PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp LANG=C.UTF-8
export PYTHONDONTWRITEBYTECODE=1
exec /bin/busybox switch_root /new /run/bin/agent "$port" "$checkout"
