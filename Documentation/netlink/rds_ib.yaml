# SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note
---
name: rds_ib
# In Linux 6.12, no other schema has the flag uns-admin-perm.
protocol: genetlink-legacy
uapi-header: linux/rds_ib.h

doc: |
  Shows and steers the sessions, path table, sockets, devices and cluster keys
  of the rds_ib module. Every address is 16 bytes in network order, with IPv4 in
  its mapped form. A u8 that says whether something holds is 0 or 1.

c-family-name: rds-ib-genl-name
c-version-name: rds-ib-genl-version
max-by-define: true

definitions:
  - name: max-listed
    type: const
    value: 64
    doc: A message has at most this many waiter nests, and as many blocked.

  - name: key-size
    type: const
    value: 32
    doc: The bytes in a cluster key.

  - name: max-keys
    type: const
    value: 4
    doc: A namespace can have this many cluster keys at once.

  - name: policy
    type: enum
    doc: What an entry of the path table says about its remote address.
    entries:
      - name: allow
        doc: It belongs to the peer, and may carry the peer's sessions.
      - name: forbid
        doc: It must not carry sessions with the peer.
      - name: learned
        doc: The peer named it as its own. Only in dumps.
      - name: standby
        doc: As allow, but it carries data only when no other path can.

  - name: protocol
    type: enum
    doc: What a session speaks.
    entries:
      - name: native
        doc: The protocol of rds_ib.
      - name: rdsv3
        doc: The protocol of Linux's own RDS.

  - name: path-state
    type: enum
    name-prefix: rds-ib-path-
    doc: What a path is doing.
    entries:
      - name: connecting
        doc: It is not up yet.
      - name: active
        doc: It carries the session's light traffic, and a share of the rest.
      - name: standby
        doc: It is connected and ready to take over, and may carry a share of heavy traffic.
      - name: silent
        doc: It is connected, but a probe is overdue.
      - name: closing
        doc: It has ended, and is being taken down.

  - name: event
    type: enum
    doc: What has happened. The first four have their session's local, remote, tos and any scope.
    entries:
      - name: path-up
        doc: A path has come up. Has path.
      - name: path-down
        doc: A path has ended, or an attempt has failed. Has path, reason and by-peer.
      - name: failover
        doc: Traffic has moved to other addresses. Has the new path, if that is still active.
      - name: peer-restarted
        doc: The peer has lost the session.
      - name: port-stalled
        doc: A port of this node has stalled. Has local, port and any scope.
      - name: port-unstalled
        doc: Such a stall has ended. Has local, port and any scope.
      - name: device-added
        doc: The module has begun to use a device. Has device.
      - name: device-removed
        doc: A device has gone. Has device.
      - name: device-drained
        doc: A device is to carry no path. Has device.
      - name: device-resumed
        doc: A device may carry paths again. Has device.

attribute-sets:
  - name: rds-ib
    name-prefix: rds-ib-a-
    doc: All attributes. Messages and nests share one numbering.
    attributes:
      - name: unspec
        type: unused
        value: 0
        doc: Never sent.
      - name: pad
        type: pad
        doc: Aligns the u64 that follows.
      - name: local
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
        doc: This node's address in a session, path, socket or table entry.
      - name: remote
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
        doc: The address of the other end.
      - name: peer
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
        doc: The address that sockets use for a table entry's node.
      - name: policy
        type: u8
        enum: policy
        checks:
          max: 3
        doc: The kind of a table entry. A request cannot have learned.
      - name: scope
        type: u32
        doc: The interface index of a link-local session or socket. Others lack it.
      - name: tos
        type: u8
        doc: The type of service of a session or socket.
      - name: next-tx
        type: u64
        doc: The sequence number of the next datagram to send.
      - name: next-rx
        type: u64
        doc: The sequence number of the next datagram to deliver.
      - name: queued
        type: u32
        doc: Datagrams of a session or socket that are not yet acknowledged.
      - name: reason
        type: string
        doc: Why a path ended; in a session, the last one that did.
      - name: path
        type: nest
        nested-attributes: path
        multi-attr: true
        doc: One for each path of a session; in an event, the path concerned.
      - name: state
        type: u8
        enum: path-state
        doc: What a path is doing.
      - name: device
        type: string
        checks:
          max-len: 63
        doc: The name of an RDMA device. A session has it if that is its only way to connect.
      - name: rtt
        type: u32
        doc: The round trip of a path's latest probe in microseconds, once there is one.
      - name: in-flight
        type: u32
        doc: Datagrams that are sent and not acknowledged, the kernel's own included.
      - name: window
        type: u64
        doc: Bytes that the peer lets this node send beyond those in flight.
      - name: stalled
        type: u8
        doc: Whether a socket stalls its port, or all ports of a session's peer are stalled.
      - name: blocked
        type: nest
        nested-attributes: blocked
        multi-attr: true
        doc: One for each stalled port of a session's peer, or that a socket waits for.
      - name: waiter
        type: nest
        nested-attributes: waiter
        multi-attr: true
        doc: One for each session that a socket has stalled.
      - name: port
        type: u16
        doc: An RDS port, in host order.
      - name: uid
        type: u32
        doc: The user that a socket is charged to.
      - name: inode
        type: u64
        doc: The inode number of a socket.
      - name: queued-bytes
        type: u64
        doc: The payload of a socket's queued datagrams.
      - name: unread
        type: u32
        doc: Datagrams that wait to be read from a socket.
      - name: unread-bytes
        type: u64
        doc: The payload of the unread datagrams.
      - name: recv-limit
        type: u32
        doc: The unread bytes above which a socket's port stalls.
      - name: regions
        type: u32
        doc: Memory regions that a socket has registered.
      - name: drained
        type: u8
        checks:
          max: 1
        doc: Whether a device is to carry no path.
      - name: endpoints
        type: u32
        doc: Queue pairs on a device.
      - name: pool
        type: nest
        nested-attributes: pool
        multi-attr: true
        doc: One for each pool of buffers or memory keys on a device.
      - name: name
        type: string
        doc: The name of a pool or counter.
      - name: size
        type: u32
        doc: Bytes that each item of a pool covers.
      - name: taken
        type: u32
        doc: Items of a pool that are in use.
      - name: count
        type: u32
        doc: Items of a pool that exist.
      - name: value
        type: u64
        doc: The value of a counter.
      - name: level
        type: u8
        doc: Whether a counter can fall.
      - name: entry
        type: nest
        nested-attributes: entry
        multi-attr: true
        doc: One for each entry to load into the path table.
      - name: event
        type: u8
        enum: event
        doc: What has happened.
      - name: by-peer
        type: u8
        doc: Whether an event's reason is the peer's.
      - name: failed
        type: binary
        display-hint: ipv6
        doc: The remote address of the path that a session's reason is for, if one has ended.
      - name: protocol
        type: u8
        enum: protocol
        doc: What a session's last connection spoke.
      - name: lane
        type: u8
        doc: Tells apart the paths between the same addresses. The first has 0.
      - name: share
        type: u8
        doc: A path's percentage of what its session has lately sent, read and written.
      - name: rate
        type: u64
        doc: What a path has lately sent, read and written, in bytes a second.
      - name: down
        type: u8
        doc: Whether a session has lost its last path, or has tried in vain to make one.
      - name: heard
        type: u64
        doc: Milliseconds since a session last heard its peer, if it ever has.
      - name: failure
        type: nest
        nested-attributes: failure
        doc: The last failure of a session that is still worth knowing.
      - name: age
        type: u64
        doc: Milliseconds since a failure, or since a socket began to stall its port.
      - name: sent
        type: u64
        doc: Datagrams that a session has begun to send, or a socket has accepted.
      - name: sent-bytes
        type: u64
        doc: The payload of the sent datagrams.
      - name: received
        type: u64
        doc: Datagrams that have arrived in a session, or on a socket.
      - name: received-bytes
        type: u64
        doc: The payload of the received datagrams.
      - name: resent
        type: u64
        doc: Datagrams that a session has sent again, after leaving a path.
      - name: stall-time
        type: u64
        doc: Milliseconds for which a socket has been full, or any port of a session's peer stalled.
      - name: peer-prefix
        type: u8
        checks:
          max: 128
        doc: Makes peer a network with this many bits, of which 96 are those of a mapped address.
      - name: remote-prefix
        type: u8
        checks:
          max: 128
        doc: The same for remote.
      - name: version
        type: u16
        doc: The version of the protocol on a path that is up. For RDSv3, 256 times major plus minor.
      - name: features
        type: u32
        doc: The feature bits of the native protocol that both ends of that path have.
      - name: candidates
        type: u32
        doc: The pairs of addresses that a session may use and that share no port, working or not.
      - name: held
        type: u8
        doc: Whether a socket stalls its port because its user and cgroup hold too much.
      - name: user-bytes
        type: u64
        doc: What a socket's user holds against the sysctl user_memory_kb.
      - name: user-sessions
        type: u32
        doc: The same for user_sessions.
      - name: address
        type: nest
        nested-attributes: address
        multi-attr: true
        doc: One for each of a device's first addresses that are not link-local.
      - name: prefix
        type: u8
        doc: The length of an address's network, of which 96 bits are those of a mapped address.
      - name: device-port
        type: u8
        doc: The number of the adapter's port that serves an address.
      - name: overlaps
        type: u8
        doc: Whether a path shares an adapter's port, at either end, with one that is preferred.
      - name: key
        type: u64
        display-hint: hex
        doc: The fingerprint of a cluster key. A path or session has it only if it is protected.
      - name: secret
        type: binary
        checks:
          exact-len: 32
        doc: A cluster key. It is never in a reply.
      - name: required
        type: u8
        checks:
          max: 1
        doc: Whether peers without a cluster key are refused.

  - name: path
    subset-of: rds-ib
    doc: A path. It lacks device, rtt, share and rate while they are unknown.
    attributes:
      - name: local
      - name: remote
      - name: state
      - name: device
      - name: rtt
      - name: lane
      - name: share
      - name: rate
      - name: version
      - name: features
      - name: overlaps
      - name: key

  - name: address
    subset-of: rds-ib
    doc: An address of a device. Scope is its interface.
    attributes:
      - name: local
      - name: prefix
      - name: scope
      - name: device-port

  - name: failure
    subset-of: rds-ib
    doc: Why a path ended or an attempt failed, the peer's address on it, and when.
    attributes:
      - name: reason
      - name: remote
      - name: age

  - name: blocked
    subset-of: rds-ib
    doc: A stalled port of another node. Only in a socket does it have remote.
    attributes:
      - name: remote
      - name: port

  - name: waiter
    subset-of: rds-ib
    doc: A session that waits for a socket's stall to end.
    attributes:
      - name: remote
      - name: tos

  - name: pool
    subset-of: rds-ib
    doc: A pool, and how much of it is in use.
    attributes:
      - name: name
      - name: size
      - name: taken
      - name: count

  - name: entry
    subset-of: rds-ib
    doc: An entry of the path table, as for table-set.
    attributes:
      - name: local
      - name: remote
      - name: peer
      - name: policy
      - name: peer-prefix
      - name: remote-prefix

operations:
  name-prefix: rds-ib-cmd-
  list:
    - name: unspec
      value: 0
      doc: Never sent.

    - name: session-get
      doc: Dump a message for each session.
      attribute-set: rds-ib
      dump:
        reply:
          attributes:
            - local
            - remote
            - scope
            - tos
            - next-tx
            - next-rx
            - queued
            - in-flight
            - window
            - reason
            - failed
            - protocol
            - key
            - device
            - stalled
            - blocked
            - path
            - down
            - heard
            - failure
            - candidates
            - resent
            - sent
            - sent-bytes
            - received
            - received-bytes
            - stall-time

    - name: table-get
      doc: Dump a message for each entry of the path table, with local if that was set.
      attribute-set: rds-ib
      dump:
        reply:
          attributes: [peer, remote, policy, local, peer-prefix, remote-prefix]

    - name: table-set
      doc: Add or replace an entry. Local is optional, and needs an allowed remote of its family.
      attribute-set: rds-ib
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [peer, remote, policy, local, peer-prefix, remote-prefix]

    - name: table-del
      doc: Delete the entry for peer and remote. Policy and local are accepted, and ignored.
      attribute-set: rds-ib
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [peer, remote, policy, local, peer-prefix, remote-prefix]

    - name: table-load
      doc: Replace all entries that were set with any number of new ones, or fail and change none.
      attribute-set: rds-ib
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [entry]

    - name: socket-get
      doc: Dump a message for each socket, with local and port if it is bound.
      attribute-set: rds-ib
      dump:
        reply:
          attributes:
            - local
            - scope
            - port
            - uid
            - inode
            - unread
            - unread-bytes
            - recv-limit
            - regions
            - stalled
            - held
            - age
            - user-bytes
            - user-sessions
            - waiter
            - tos
            - queued
            - queued-bytes
            - blocked
            - sent
            - sent-bytes
            - received
            - received-bytes
            - stall-time

    - name: device-get
      doc: Dump a message for each device.
      attribute-set: rds-ib
      dump:
        reply:
          attributes: [device, drained, endpoints, pool, address]

    - name: device-set
      doc: Drain a device, or resume it. Needs both attributes.
      attribute-set: rds-ib
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [device, drained]

    - name: counter-get
      doc: Dump a message for each counter.
      attribute-set: rds-ib
      dump:
        reply:
          attributes: [name, value, level]

    - name: failover
      doc: Move sessions to their standby paths, or give ENOENT. Remote and tos narrow the choice.
      attribute-set: rds-ib
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [remote, tos]

    - name: event
      doc: Something has happened. The attribute event says what, and which others follow.
      attribute-set: rds-ib
      mcgrp: events
      event:
        attributes: [event, local, remote, scope, tos, path, reason, by-peer, port, device]

    - name: key-get
      doc: Dump a message for each cluster key, the preferred one first; or required alone if none.
      attribute-set: rds-ib
      dump:
        reply:
          attributes: [key, required]

    - name: key-set
      doc: Add a key and prefer it, or give ENOSPC. Required is 1 unless given, and is for all keys.
      attribute-set: rds-ib
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [secret, required]

    - name: key-del
      doc: Revoke a key and close the paths that use it, or give ENOKEY. Required stays as it is.
      attribute-set: rds-ib
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [key]

    - name: key-clear
      doc: Revoke all keys, and require none.
      attribute-set: rds-ib
      flags: [uns-admin-perm]
      do:
        request:
          attributes: []

    - name: key-identify
      doc: Give the fingerprint of a key, and change nothing.
      attribute-set: rds-ib
      flags: [uns-admin-perm]
      do:
        request:
          attributes: [secret]
        reply:
          attributes: [key]

mcast-groups:
  list:
    # Gets every event, and needs no privilege. The schema has no doc for a group.
    - name: events
      c-define-name: rds-ib-genl-events
