package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const maxHostName = 253

// endpoint is a destination in the one spelling that rules are matched against.
type endpoint struct {
	// host is a lower-case name, or ip as text.
	host string
	ip   netip.Addr
	port uint16
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

func (e endpoint) at(ip netip.Addr) endpoint { return endpoint{ip.String(), ip, e.port} }

func parseEndpoint(address string) (endpoint, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return endpoint{}, errors.New("expected HOST:PORT")
	}
	e, err := parseHost(host)
	if err == nil {
		e.port, err = parsePort(port)
	}
	return e, err
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port must be from 1 to 65535")
	}
	return uint16(port), nil
}

func parseHost(host string) (endpoint, error) {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.Zone() == "" {
		return endpoint{}.at(ip.Unmap()), nil
	}
	labels := strings.Split(host, ".")
	// Resolvers read 2130706433 and 0x7f.1 as addresses, which no rule would recognise.
	last := labels[len(labels)-1]
	numeric := strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x")
	if len(host) > maxHostName || numeric || slices.Contains(labels, "") || host[0] == '-' ||
		strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return endpoint{}, errors.New("not a host name in ASCII or an IP address")
	}
	return endpoint{host: host}, nil
}

// pattern matches endpoints by one of name, suffix and network, and by port unless that is zero.
type pattern struct {
	name, suffix string
	network      netip.Prefix
	port         uint16
}

type patterns []pattern

func parsePatterns(texts []string) (list patterns, err error) {
	for _, text := range texts {
		p, err := parsePattern(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("host pattern %.300q: %w; write HOST, HOST:PORT, *.DOMAIN or a network such as 10.0.0.0/8", text, err)
		}
		list = append(list, p)
	}
	return list, nil
}

func parsePattern(text string) (p pattern, err error) {
	if host, port, split := net.SplitHostPort(text); split == nil {
		if p.port, err = parsePort(port); err != nil {
			return p, err
		}
		text = host
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	if network, err := netip.ParsePrefix(text); err == nil {
		p.network = network.Masked()
		return p, nil
	}
	if text == "*" {
		return p, nil
	}
	domain, wild := strings.CutPrefix(text, "*.")
	e, err := parseHost(domain)
	switch {
	case err != nil:
	case wild && e.ip.IsValid():
		err = errors.New("an address has no subdomains")
	case wild:
		p.suffix = "." + e.host
	case e.ip.IsValid():
		p.network = netip.PrefixFrom(e.ip, e.ip.BitLen())
	default:
		p.name = e.host
	}
	return p, err
}

func (p pattern) matches(e endpoint) bool {
	switch {
	case p.port != 0 && p.port != e.port:
		return false
	case p.network.IsValid():
		return p.network.Contains(e.ip)
	case p.name != "":
		return p.name == e.host
	}
	return strings.HasSuffix(e.host, p.suffix)
}

func (list patterns) match(e endpoint) bool {
	return slices.ContainsFunc(list, func(p pattern) bool { return p.matches(e) })
}

// matchAddress leaves out names and wildcards, which never vouch for a private address.
func (list patterns) matchAddress(e endpoint) bool {
	return slices.ContainsFunc(list, func(p pattern) bool { return p.network.IsValid() && p.matches(e) })
}
