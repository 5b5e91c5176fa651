package egress

import (
	"net"
	"net/netip"
	"slices"
)

const linkLocal = "a link-local address, where cloud metadata services live"

// reserved lists the addresses that are not on the public internet.
var reserved = [...]struct{ network, kind string }{
	{"127.0.0.0/8", "a loopback address"},
	{"::1/128", "a loopback address"},
	{"0.0.0.0/8", "another name for this machine"},
	{"::/96", "another name for this machine"},
	{"169.254.0.0/16", linkLocal},
	{"fe80::/10", linkLocal},
	{"fd00:ec2::/32", linkLocal},
	{"168.63.129.16/32", "a cloud's own service address"},
	{"10.0.0.0/8", "a private address"},
	{"172.16.0.0/12", "a private address"},
	{"192.168.0.0/16", "a private address"},
	{"fc00::/7", "a private address"},
	{"fec0::/10", "a private address"},
	{"64:ff9b:1::/48", "a private address"},
	{"100.64.0.0/10", "a private address of a carrier or VPN"},
	{"192.0.0.0/24", "a reserved address"},
	{"198.18.0.0/15", "a reserved address"},
	{"2001::/32", "a tunnel to an address that cannot be checked"},
	{"224.0.0.0/3", "a multicast or reserved address"},
	{"ff00::/8", "a multicast address"},
}

// privateKind says why an address is not public, or returns "".
func privateKind(ip netip.Addr) string {
	// A gateway delivers these to the IPv4 address inside them.
	if bytes := ip.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(ip) {
		ip = netip.AddrFrom4([4]byte(bytes[12:]))
	} else if netip.MustParsePrefix("2002::/16").Contains(ip) {
		ip = netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	for _, row := range &reserved {
		if netip.MustParsePrefix(row.network).Contains(ip) {
			return row.kind
		}
	}
	// A server's own public address reaches services that its firewall hides from everyone else.
	own, _ := net.InterfaceAddrs()
	if slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	}) {
		return "this machine's own address"
	}
	return ""
}
