package egress

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// The numbers of RFC 1928 and RFC 1929.
const (
	socksVersion = 5

	methodNone, methodPassword, methodUnacceptable = 0, 2, 0xff
	commandConnect                                 = 1
	addressIPv4, addressName, addressIPv6          = 1, 3, 4

	replyOK, replyNotAllowed, replyUnreachable, replyUnsupported = 0, 2, 4, 7
)

// socksReader reads a handshake. After an error it yields zeros, so that one check at the end will do.
type socksReader struct {
	from io.Reader
	err  error
}

func (r *socksReader) bytes(n int) []byte {
	data := make([]byte, n)
	if r.err == nil {
		_, r.err = io.ReadFull(r.from, data)
	}
	return data
}

func (r *socksReader) counted() []byte { return r.bytes(int(r.bytes(1)[0])) }

// target returns "" for a request that is not a CONNECT.
func (r *socksReader) target() string {
	header := r.bytes(4)
	var host string
	switch header[3] {
	case addressIPv4:
		host = netip.AddrFrom4([4]byte(r.bytes(4))).String()
	case addressIPv6:
		host = netip.AddrFrom16([16]byte(r.bytes(16))).String()
	case addressName:
		host = string(r.counted())
	default:
		return ""
	}
	port := binary.BigEndian.Uint16(r.bytes(2))
	if r.err != nil || header[0] != socksVersion || header[1] != commandConnect {
		return ""
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func (p *Proxy) serveSOCKS(client peeker, sender *Call) {
	// A failed write shows in the next read.
	say := func(message ...byte) { _, _ = client.Write(message) }
	reply := func(code byte) { say(socksVersion, code, 0, addressIPv4, 0, 0, 0, 0, 0, 0) }
	in := &socksReader{from: client}
	in.bytes(1)
	methods := in.counted()

	c, anonymous := sender, !slices.Contains(methods, methodPassword)
	if anonymous {
		if c == nil || !slices.Contains(methods, methodNone) {
			say(socksVersion, methodUnacceptable)
			return
		}
		say(socksVersion, methodNone)
	} else {
		say(socksVersion, methodPassword)
		in.bytes(1)
		if c = p.identify(string(in.counted()), string(in.counted())); c == nil {
			say(1, 1)
			return
		}
		say(1, 0)
	}

	address := in.target()
	if address == "" {
		reply(replyUnsupported)
		return
	}
	_ = client.SetDeadline(time.Time{})
	e, err := c.parse(address)
	if err == nil && anonymous && c.needsToken(e) {
		err = c.refuse(e.String(), "needs the token in ALL_PROXY")
	}
	if err != nil {
		reply(replyNotAllowed)
		return
	}
	c.tunnel(client, e, func(err error) {
		switch {
		case err == nil:
			reply(replyOK)
		case isRefusal(err):
			reply(replyNotAllowed)
		default:
			reply(replyUnreachable)
		}
	})
}
