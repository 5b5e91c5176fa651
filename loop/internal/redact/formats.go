package redact

import (
	"slices"
	"strings"
)

// format is a kind of token: a prefix, then letters and digits.
type format struct {
	prefix string
	// also lists the other characters that the body may hold, and least is the
	// body's shortest length.
	also  string
	least int
	// check is set where ordinary text can have the prefix too. Such a token
	// must also begin a word.
	check func(body string) bool
	// label says that the prefix only names the secret, and stays.
	label bool
}

// formats has no rule for a bare "password = ...": most such lines are code.
var formats = [...]format{
	{prefix: "sk-", also: "-_", least: 20, check: hasLongRun},             // OpenAI, Anthropic, OpenRouter, DeepSeek
	{prefix: "AIza", also: "-_", least: 35, check: hasDigitOrCapital},     // Google API key
	{prefix: "ya29.", also: "-_.", least: 30},                             // Google OAuth
	{prefix: "gsk_", least: 40},                                           // Groq
	{prefix: "xai-", least: 40},                                           // xAI
	{prefix: "hf_", least: 30, check: hasDigitOrCapital},                  // Hugging Face
	{prefix: "ghp_", least: 30},                                           // GitHub, personal
	{prefix: "gho_", least: 30},                                           // GitHub, OAuth
	{prefix: "ghu_", least: 30},                                           // GitHub, app user
	{prefix: "ghs_", least: 30},                                           // GitHub, app installation
	{prefix: "ghr_", least: 30},                                           // GitHub, refresh
	{prefix: "github_pat_", also: "_", least: 40},                         // GitHub, fine-grained
	{prefix: "glpat-", also: "-_", least: 20},                             // GitLab
	{prefix: "npm_", least: 36},                                           // npm
	{prefix: "pypi-Ag", also: "-_", least: 40},                            // Python packages
	{prefix: "dckr_pat_", also: "-_", least: 20},                          // Docker
	{prefix: "dop_v1_", least: 40},                                        // DigitalOcean
	{prefix: "hvs.", also: "-_", least: 24, check: hasLongRun},            // Vault
	{prefix: "xoxb-", also: "-", least: 20},                               // Slack, bot
	{prefix: "xoxp-", also: "-", least: 20},                               // Slack, user
	{prefix: "xapp-", also: "-", least: 30, check: hasLongRun},            // Slack, app
	{prefix: "sk_live_", least: 16},                                       // Stripe
	{prefix: "sk_test_", least: 24},                                       // Stripe, test mode
	{prefix: "rk_live_", least: 16},                                       // Stripe, restricted
	{prefix: "whsec_", least: 24},                                         // webhook signing
	{prefix: "SG.", also: "-_.", least: 60, check: hasLongRun},            // SendGrid
	{prefix: "AGE-SECRET-KEY-1", least: 50},                               // age
	{prefix: "AKIA", least: 16, check: isAWSKeyID},                        // AWS, long-lived
	{prefix: "ASIA", least: 16, check: isAWSKeyID},                        // AWS, temporary
	{prefix: "eyJ", also: "-_.", least: 40, check: isJWT},                 // JSON Web Token
	{prefix: "aws_secret_access_key", also: "+/", least: 40, label: true}, // has no prefix of its own
	{prefix: "AWS_SECRET_ACCESS_KEY", also: "+/", least: 40, label: true},
	{prefix: "Bearer ", also: "-_.+/", least: 24, check: isOpaque, label: true}, // any service's header
}

func (f *format) allows(c byte) bool { return isAlnum(c) || strings.IndexByte(f.also, c) >= 0 }

func isAlnum(c byte) bool { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z' }
func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// hasLongRun tells a random body from a name such as "sk-fading-circle-wrapper".
func hasLongRun(body string) bool {
	run := 0
	for i := 0; i < len(body) && run < 16; i++ {
		if run++; !isAlnum(body[i]) {
			run = 0
		}
	}
	return run == 16
}

func hasDigit(body string) bool          { return strings.ContainsAny(body, "0123456789") }
func hasDigitOrCapital(body string) bool { return hasDigit(body) || body != strings.ToLower(body) }
func isOpaque(body string) bool          { return hasDigit(body) && hasLongRun(body) }
func isAWSKeyID(body string) bool        { return len(body) == 16 && body == strings.ToUpper(body) }
func isJWT(body string) bool             { return strings.Count(body, ".") == 2 && strings.Contains(body, ".eyJ") }

// commonValues are settings and stand-in passwords. Hiding them would garble
// every file that has the word, and protect nothing.
var commonValues = [...]string{
	"127.0.0.1", "changeme", "database", "development", "disabled", "localhost", "not-needed",
	"password", "postgres", "postgresql", "production", "redacted", "username",
}

func worthHiding(value string) bool {
	return len(value) >= 8 && !slices.Contains(commonValues[:], strings.ToLower(value))
}
