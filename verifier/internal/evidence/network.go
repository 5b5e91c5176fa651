package evidence

var (
	refusal        = pattern(`(?i)proxy|forbidden|\b403\b|tunnel|network is unreachable|ENETUNREACH|fetch failed|name resolution|resolve host|getaddrinfo|UnknownHost`)
	failedDownload = pattern(`Could not transfer (?:artifact|metadata) \S+ from/to \S+ \(https?://([^/)]+)|` +
		`(?:getaddrinfo (?:EAI_AGAIN|ENOTFOUND)|Could not resolve host:|UnknownHostException:|dial tcp: lookup) ([\w-]+\.[\w.-]+)`)
)

// SoundsRefused reports whether text has the words of a client that a proxy turned away.
func SoundsRefused(text string) bool { return refusal(text) != nil }

// UnreachedHost returns the host that a client says it could not reach, or "".
func UnreachedHost(output string) string {
	if m := failedDownload(output); m != nil {
		return m[1] + m[2]
	}
	return ""
}
