package egress

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"encoding/pem"
	"net"
	"os"
	"strconv"
	"time"
)

// systemBundles are where distributions keep their trusted roots.
var systemBundles = [...]string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// bundleVariables name a file of trusted roots, each for some family of tools.
var bundleVariables = [...]string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "npm_config_cafile",
	"GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT",
}

// authority is the session's certificate authority. Its key exists only in the
// supervisor's memory, and only commands in this session's jail trust it.
type authority struct {
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
	// roots are what the user trusts, against which the real host is verified.
	roots *x509.CertPool
	// trusted holds those roots and certificate, in DER, for commands.
	trusted [][]byte
}

func (p *Proxy) newAuthority() (_ *authority, err error) {
	a := &authority{roots: x509.NewCertPool()}
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	template := newTemplate("proofcage session " + rand.Text()[:8])
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if a.certificate, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	a.trusted = [][]byte{der}

	files := systemBundles[:]
	for _, name := range bundleVariables {
		files = append(files, p.getenv(name))
	}
	seen := map[string]bool{}
	for _, file := range files {
		if seen[file] || !p.isUsers(file) {
			continue
		}
		seen[file] = true
		data, _ := os.ReadFile(file)
		// Only certificates are taken, in case a key shares their file.
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if root, err := x509.ParseCertificate(block.Bytes); err == nil && !seen[string(root.Raw)] {
				seen[string(root.Raw)] = true
				a.roots.AddCert(root)
				a.trusted = append(a.trusted, root.Raw)
			}
		}
	}
	return a, nil
}

func newTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
}

// issue makes the certificate with which the proxy stands in for an endpoint.
func (a *authority) issue(e endpoint) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := newTemplate("proofcage proxy")
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if template.DNSNames = []string{e.host}; e.ip.IsValid() {
		// Patterns treat localhost and 127.0.0.1 as one.
		template.DNSNames, template.IPAddresses = []string{"localhost"}, []net.IP{e.ip.AsSlice()}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func (a *authority) bundle() []byte {
	var out bytes.Buffer
	for _, der := range a.trusted {
		out.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	return out.Bytes()
}

// keyStore writes the same certificates as a JKS file with an empty password, since Java reads no PEM.
func (a *authority) keyStore() []byte {
	const magic, version, trustedEntry = 0xfeedfeed, 2, 2
	order := binary.BigEndian
	text := func(out []byte, s string) []byte { return append(order.AppendUint16(out, uint16(len(s))), s...) }
	out := order.AppendUint32(order.AppendUint32(order.AppendUint32(nil, magic), version), uint32(len(a.trusted)))
	for i, der := range a.trusted {
		out = text(order.AppendUint32(out, trustedEntry), strconv.Itoa(i))
		out = text(order.AppendUint64(out, 0), "X.509")
		out = append(order.AppendUint32(out, uint32(len(der))), der...)
	}
	// The format's checksum starts with the password and then this fixed phrase.
	sum := sha1.Sum(append([]byte("Mighty Aphrodite"), out...))
	return append(out, sum[:]...)
}
