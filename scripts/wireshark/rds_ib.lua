-- SPDX-License-Identifier: GPL-2.0-only
-- A Wireshark dissector for rds_ib and RDSv3 over InfiniBand and RoCE:
--
--     tshark -X lua_script:rds_ib.lua -r capture.pcap -Y rds_ib
--
-- A frame that is longer than the MTU is shown as far as its first packet goes.
-- Frames are known to be sealed only if the capture has their connection's request and reply.

local proto = Proto("rds_ib", "Reliable Datagram Sockets (rds_ib)")

local MAGIC = 0x52444942
local FEATURE_KEY = 8
local DATA, HELLO, BYE, PROBE, ANSWER, STALL, ADDRS = 1, 3, 4, 5, 6, 7, 8
local TYPES = { "DATA", "CREDIT", "HELLO", "BYE", "PROBE", "ANSWER", "STALL", "ADDRS" }
local LEAST_LEN = { 40, 8, 40, 16, 16, 16, 20, 16 }
local OPCODES = { [0] = "nothing", "read", "write", "add", "swap" }
local ACTIONS = { "give", "recall", "return" }
local EXCHANGE = { "OFFER", "ANSWER", "REFUSAL" }
local EXCHANGE_LEN = { 200, 72, 4 }
local REASONS = {
	"version", "backlog_full", "race_lost", "closing", "malformed", "limit", "forbidden",
	"idle", "replaced", "peer_restarted", "stale", "no_memory", "device_removed",
	"device_fatal", "port_down", "carrier_lost", "address_removed", "address_changed",
	"peer_link_down", "connect_timeout", "hello_timeout", "probe_timeout", "unresolved",
	"no_route", "unreachable", "connect_error", "no_listener", "rejected", "disconnected",
	"setup_failed", "unexpected_event", "retry_exceeded", "no_receive", "flushed",
	"local_error", "remote_error", "qp_fatal", "qp_request_error", "qp_access_error",
	"cq_error", "post_failed", "bad_frame", "bad_hello", "bad_credit", "bad_ack",
	"bad_sequence", "bad_fragment", "bad_window", "bad_stall", "bad_operation", "abandoned",
	"drained", "forced", "unacknowledged", "unfinished", "use_native", "address_moved",
	"unused", "no_key", "wrong_key", "key_revoked", "bad_proof", "bad_seal",
}
-- The packets that start a SEND: first, only, and only with invalidate.
local STARTS_SEND = { [0] = true, [4] = true, [23] = true }
local CM_REQUEST, CM_REJECT, CM_REPLY = 0x10, 0x12, 0x13

local bth_opcode = Field.new("infiniband.bth.opcode")
local mad_attribute = Field.new("infiniband.mad.attributeid")
local destination_qp = Field.new("infiniband.bth.destqp")
local request_id = Field.new("infiniband.cm.req")
local request_qp = Field.new("infiniband.cm.req.localqpn")
local replied_id = Field.new("infiniband.cm.rep.remotecommid")
local reply_qp = Field.new("infiniband.cm.rep.localqpn")

local fields = {}
local KINDS = { [1] = "uint8", [2] = "uint16", [4] = "uint32", [8] = "uint64", [16] = "ipv6" }

-- A list of { name, bytes, how to show it }. A name of "" is reserved space.
local function layout(prefix, members)
	for _, member in ipairs(members) do
		local name, size, shown = prefix .. member[1], member[2], member[3]

		if member[1] ~= "" and not fields[name] then
			local make = ProtoField[KINDS[size]]

			if size == 16 then
				fields[name] = make("rds_ib." .. name, member[1])
			elseif type(shown) == "table" then
				fields[name] = make("rds_ib." .. name, member[1], base.DEC, shown)
			else
				fields[name] = make("rds_ib." .. name, member[1], shown or base.DEC)
			end
		end
		member.field = fields[name]
	end
	return members
end

local HEX = base.HEX
local L = {
	request = layout("connect.", {
		{ "magic", 4, HEX }, { "version_min", 1 }, { "version_max", 1 },
		{ "kind", 1, { [0] = "control", "data" } }, { "tos", 1 }, { "features", 4, HEX },
		{ "small_shift", 1 }, { "large_shift", 1 }, { "credits", 1 }, { "lane", 1 },
		{ "attempt", 8, HEX }, { "src", 16 }, { "dst", 16 } }),
	reply = layout("connect.", {
		{ "magic", 4 }, { "version", 1 }, { "", 3 }, { "features", 4 },
		{ "small_shift", 1 }, { "large_shift", 1 }, { "credits", 1 } }),
	reject = layout("connect.", {
		{ "magic", 4 }, { "version_min", 1 }, { "version_max", 1 }, { "reason", 1, REASONS } }),
	head = layout("", {
		{ "type", 1, TYPES }, { "flags", 1, HEX }, { "credits", 1 }, { "", 1 },
		{ "large", 4, HEX } }),
	grant = layout("", { { "ack", 8 }, { "window", 4 }, { "stall_gen", 4 } }),
	data = layout("", {
		{ "seq", 8 }, { "epoch", 4 }, { "parts", 1 }, { "results", 1 }, { "passes", 1 },
		{ "", 1 } }),
	bounces = layout("bounces.", { { "applied", 8 }, { "first", 8 }, { "through", 8 } }),
	part = layout("part.", {
		{ "id", 8 }, { "round", 4 }, { "opcode", 1, OPCODES }, { "flags", 1, HEX }, { "", 2 },
		{ "handle", 4, HEX }, { "total", 4 }, { "offset", 8, HEX } }),
	buffer = layout("part.", {
		{ "at", 4 }, { "len", 4 }, { "addr", 8, HEX }, { "key", 4, HEX }, { "", 12 } }),
	atomic = layout("part.", {
		{ "value", 8, HEX }, { "mask", 8, HEX }, { "compare", 8, HEX },
		{ "compare_mask", 8, HEX } }),
	result = layout("result.", { { "id", 8 }, { "value", 8, HEX }, { "refused", 1 }, { "", 7 } }),
	pass = layout("pass.", {
		{ "action", 1, ACTIONS }, { "slot", 1 }, { "flags", 1, HEX }, { "", 1 },
		{ "handle", 4, HEX }, { "first", 4, HEX }, { "len", 4 }, { "addr", 8, HEX },
		{ "key", 4, HEX }, { "", 4 } }),
	record = layout("record.", {
		{ "sport", 2 }, { "dport", 2 }, { "flags", 2, HEX }, { "len", 2 }, { "total", 4 },
		{ "offset", 4 } }),
	cookie = layout("record.", { { "cookie", 8, HEX } }),
	hello = layout("hello.", { { "src_id", 8, HEX }, { "dst_id", 8, HEX } }),
	node = layout("hello.", { { "node", 8, HEX } }),
	bye = layout("bye.", { { "reason", 1, REASONS } }),
	probe = layout("probe.", { { "cookie", 8 } }),
	stall = layout("stall.", {
		{ "gen", 4 }, { "first", 2 }, { "last", 2 }, { "flags", 2, HEX }, { "count", 2 } }),
	stall_port = layout("stall.", { { "port", 2 } }),
	addrs = layout("addrs.", { { "gen", 4 }, { "count", 4 } }),
	addr = layout("addrs.", { { "ip", 16 }, { "link", 4, HEX }, { "flags", 4, HEX } }),
	v3_connect = layout("v3.", {
		{ "major", 1 }, { "minor", 1 }, { "minors", 2, HEX }, { "tos", 1 }, { "", 11 },
		{ "first_credits", 4 } }),
	v3 = layout("v3.", {
		{ "seq", 8 }, { "ack", 8 }, { "len", 4 }, { "sport", 2 }, { "dport", 2 },
		{ "flags", 1, HEX }, { "credits", 1 }, { "", 4 }, { "checksum", 2, HEX } }),
	v3_used = layout("v3.", { { "used_key", 4, HEX } }),
	v3_cookie = layout("v3.", { { "key", 4, HEX }, { "offset", 4, HEX } }),
}
fields.payload = ProtoField.bytes("rds_ib.record.payload", "payload")
fields.v3_payload = ProtoField.bytes("rds_ib.v3.payload", "payload")
fields.keyed = ProtoField.bool("rds_ib.connect.key", "cluster key", 32, nil, FEATURE_KEY)
fields.exchange = ProtoField.uint8("rds_ib.exchange", "key exchange", base.DEC, EXCHANGE)
fields.sealed = ProtoField.bytes("rds_ib.sealed", "sealed frame")
proto.fields = fields

-- Adds the members at `at`, and returns where they end; or nil if they do not fit.
local function add(tree, tvb, at, members)
	for _, member in ipairs(members) do
		if not at or at + member[2] > tvb:len() then
			return nil
		end
		if member.field then
			tree:add(member.field, tvb(at, member[2]))
		end
		at = at + member[2]
	end
	return at
end

local function add_many(tree, tvb, at, members, count)
	for _ = 1, count do
		at = add(tree, tvb, at, members)
	end
	return at
end

local function add_record(tree, tvb, at, notes)
	local sport, dport = tvb(at, 2):uint(), tvb(at + 2, 2):uint()
	local flags, len = tvb(at + 4, 2):uint(), tvb(at + 6, 2):uint()
	local note = string.format("%d > %d (%d bytes)", sport, dport, len)
	local branch = tree:add(tvb(at, 16), "Record: " .. note)

	table.insert(notes, note)
	at = add(branch, tvb, at, L.record)
	if flags >= 8 then
		at = add(branch, tvb, at, L.cookie)
	end
	if at and len > 0 and at < tvb:len() then
		branch:add(fields.payload, tvb(at, math.min(len, tvb:len() - at)))
	end
	return at and at + len
end

local function add_data(tree, tvb, at)
	local notes = { "seq " .. tostring(tvb(24, 8):uint64()), "ack " .. tostring(tvb(8, 8):uint64()) }

	at = add(tree, tvb, add(tree, tvb, at, L.grant), L.data)
	if tvb(1, 1):uint() >= 8 then
		table.insert(notes, "bounce list")
		at = add(tree, tvb, at, L.bounces)
		at = at and at + 128
	end
	for _ = 1, tvb(36, 1):uint() do
		if not at or at + 64 > tvb:len() then
			return notes
		end
		local opcode = tvb(at + 12, 1):uint()
		local branch = tree:add(tvb(at, 64), "Part")

		table.insert(notes, OPCODES[opcode] or "unknown part")
		at = add(branch, tvb, add(branch, tvb, at, L.part), opcode > 2 and L.atomic or L.buffer)
	end
	at = add_many(tree, tvb, at, L.pass, tvb(38, 1):uint())
	at = add_many(tree, tvb, at, L.result, tvb(37, 1):uint())
	while at and at + 16 <= tvb:len() do
		at = add_record(tree, tvb, at, notes)
	end
	return notes
end

local function add_control(tree, tvb, at, kind)
	if kind == HELLO then
		at = add(tree, tvb, add(tree, tvb, at, L.hello), L.grant)
		if at and at + 8 <= tvb:len() then
			add(tree, tvb, at, L.node)
		end
	elseif kind == BYE then
		add(tree, tvb, at, L.bye)
		return { REASONS[tvb(at, 1):uint()] }
	elseif kind == PROBE or kind == ANSWER then
		add(tree, tvb, at, L.probe)
	elseif kind == STALL then
		add_many(tree, tvb, add(tree, tvb, at, L.stall), L.stall_port, tvb(18, 2):uint())
	elseif kind == ADDRS then
		add_many(tree, tvb, add(tree, tvb, at, L.addrs), L.addr, math.min(tvb(12, 4):uint(), 32))
	end
	return {}
end

local function begin(tvb, pinfo, tree)
	pinfo.cols.protocol = "RDS_IB"
	return tree:add(proto, tvb())
end

-- Nothing marks a frame as ours, so its header must keep every rule.
local function is_frame(tvb)
	local opcode = bth_opcode()

	if not (opcode and STARTS_SEND[opcode.value]) or tvb:len() < 8 then
		return false
	end
	local least, credits = LEAST_LEN[tvb(0, 1):uint()], tvb(2, 1):uint()

	return least ~= nil and tvb:len() >= least and tvb(1, 1):uint() < 16 and credits <= 32 and
		tvb(3, 1):uint() == 0 and tvb(4, 4):uint() < 2 ^ credits
end

local V3_HEADER = 48
local V3_EXTENSIONS = { [2] = L.v3_used, [3] = L.v3_cookie }

-- RDSv3 has no mark either, but its header has a checksum.
local function is_v3_frame(tvb)
	local opcode, sum = bth_opcode(), 0

	if not (opcode and STARTS_SEND[opcode.value]) or tvb:len() < V3_HEADER then
		return false
	end
	for at = 0, V3_HEADER - 2, 2 do
		sum = sum + tvb(at, 2):uint()
	end
	return sum > 0 and sum % 0xffff == 0 and tvb(24, 1):uint() < 8 and tvb(26, 4):uint() == 0
end

local function add_v3_frame(tvb, pinfo, tree)
	local branch = begin(tvb, pinfo, tree)
	local at = add(branch, tvb, 0, L.v3)
	local len, sport, dport = tvb(16, 4):uint(), tvb(20, 2):uint(), tvb(22, 2):uint()
	local note = string.format("%d > %d (%d bytes)", sport, dport, len)

	while at and at < V3_HEADER and V3_EXTENSIONS[tvb(at, 1):uint()] do
		at = add(branch, tvb, at + 1, V3_EXTENSIONS[tvb(at, 1):uint()])
	end
	if tvb:len() > V3_HEADER then
		branch:add(fields.v3_payload, tvb(V3_HEADER))
	end
	if tvb(24, 1):uint() % 2 == 1 then
		note = "congestion map"
	elseif len + sport + dport == 0 then
		note = "no message"
	end
	pinfo.cols.protocol = "RDSv3"
	pinfo.cols.info = string.format("seq %s, ack %s, %s", tostring(tvb(0, 8):uint64()),
		tostring(tvb(8, 8):uint64()), note)
	return true
end

-- The version follows two IPv4 or two IPv6 addresses.
local function dissect_v3_connect(tvb, pinfo, tree)
	for _, at in ipairs({ 32, 8 }) do
		local version = tvb:len() >= at + 20 and tvb(at, 2):uint()

		if (version == 0x0301 or version == 0x0400 or version == 0x0401) and
			tvb(at + 5, 3):uint() == 0 then
			add(begin(tvb, pinfo, tree), tvb, at, L.v3_connect)
			pinfo.cols.protocol = "RDSv3"
			return true
		end
	end
	return false
end

-- The queue pair of each request, whether a queue pair has a key, and the same for each packet.
local dialers, keyed_qps, keyed_packets

function proto.init()
	dialers, keyed_qps, keyed_packets = {}, {}, {}
end

local function value_of(field)
	local found = field()

	return found and found.value
end

local function name_at(address, number)
	return tostring(address) .. " " .. tostring(number)
end

-- Only the first pass sees the packets in order, and the number of a queue pair is used again.
local function note_connection(pinfo, attribute, keyed)
	if pinfo.visited then
		return
	elseif attribute == CM_REQUEST then
		-- Wireshark has overwritten the source address of a request.
		dialers[name_at(pinfo.dst, value_of(request_id))] = value_of(request_qp)
	elseif attribute == CM_REPLY then
		local dialer = dialers[name_at(pinfo.src, value_of(replied_id))]

		keyed_qps[name_at(pinfo.src, value_of(reply_qp))] = keyed
		keyed_qps[name_at(pinfo.dst, dialer)] = keyed
	end
end

local function is_keyed(pinfo)
	local opcode = bth_opcode()

	if not pinfo.visited and opcode and STARTS_SEND[opcode.value] then
		keyed_packets[pinfo.number] = keyed_qps[name_at(pinfo.dst, value_of(destination_qp))]
	end
	return keyed_packets[pinfo.number]
end

local function add_keyed(tvb, pinfo, tree)
	local branch, kind = begin(tvb, pinfo, tree), tvb:len() >= 4 and tvb(0, 1):uint()

	if EXCHANGE_LEN[kind] == tvb:len() and tvb(2, 2):uint() == 0 then
		branch:add(fields.exchange, tvb(0, 1))
		pinfo.cols.info = "Key exchange: " .. EXCHANGE[kind]
	else
		branch:add(fields.sealed, tvb())
		pinfo.cols.info = "Sealed frame"
	end
	return true
end

local function dissect_frame(tvb, pinfo, tree)
	if is_keyed(pinfo) then
		return add_keyed(tvb, pinfo, tree)
	end
	if not is_frame(tvb) then
		return is_v3_frame(tvb) and add_v3_frame(tvb, pinfo, tree)
	end
	local kind, branch = tvb(0, 1):uint(), begin(tvb, pinfo, tree)
	local at = add(branch, tvb, 0, L.head)
	local notes = kind == DATA and add_data(branch, tvb, at) or add_control(branch, tvb, at, kind)

	pinfo.cols.info = TYPES[kind] .. " " .. table.concat(notes, ", ")
	return true
end

local function dissect_private_data(tvb, pinfo, tree)
	local attribute = mad_attribute()
	local members = attribute and
		({ [CM_REQUEST] = L.request, [CM_REPLY] = L.reply, [CM_REJECT] = L.reject })[attribute.value]

	if not members or tvb:len() < 8 then
		return false
	end
	local native = tvb(0, 4):uint() == MAGIC
	local features = native and members ~= L.reject and tvb:len() >= 12 and tvb(8, 4)

	note_connection(pinfo, attribute.value,
		features and features:uint() % (2 * FEATURE_KEY) >= FEATURE_KEY)
	if not native then
		return members ~= L.reject and dissect_v3_connect(tvb, pinfo, tree)
	end
	local branch = begin(tvb, pinfo, tree)

	add(branch, tvb, 0, members)
	if features then
		branch:add(fields.keyed, features)
	end
	return true
end

-- A protocol can have only one heuristic of each name.
local connect = Proto("rds_ib_cm", "Reliable Datagram Sockets (rds_ib), connecting")

proto:register_heuristic("infiniband.payload", dissect_frame)
connect:register_heuristic("infiniband.mad.cm.private", dissect_private_data)
