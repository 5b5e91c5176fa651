package paint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proofcage/proofcage/loop/event"
)

// Number groups digits: "2,914".
func Number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Short rounds a large count: "41k", "2M".
func Short(n int64) string {
	round := func(unit float64) string {
		return strings.TrimSuffix(strconv.FormatFloat(float64(n)/unit, 'f', 1, 64), ".0")
	}
	switch {
	case n >= 1e6:
		return round(1e6) + "M"
	case n >= 1e4:
		return strconv.FormatInt(n/1e3, 10) + "k"
	case n >= 1e3:
		return round(1e3) + "k"
	}
	return strconv.FormatInt(n, 10)
}

// Count puts a number before a noun: "1 file", "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(int64(n)) + " " + noun
}

// Millis formats a length of time: "840 ms", "3.2s", "6m12s".
func Millis(ms int64) string {
	switch {
	case ms < 1000:
		return fmt.Sprintf("%d ms", max(ms, 0))
	case ms < 60_000:
		return fmt.Sprintf("%.1fs", float64(ms)/1000)
	}
	return Clock(ms)
}

// Clock formats a length of time that ticks on the screen: "9s", "6m12s", "2h05m".
func Clock(ms int64) string {
	switch seconds := max(ms, 0) / 1000; {
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	}
}

// Sparkline draws the latest samples that fit, scaled to the largest of them.
func Sparkline(samples []int64, width int) string {
	samples = Tail(samples, width)
	if len(samples) == 0 {
		return ""
	}
	bars, top := []rune("▁▂▃▄▅▆▇█"), max(slices.Max(samples), 1)
	var out strings.Builder
	for _, sample := range samples {
		out.WriteRune(bars[max(sample, 0)*int64(len(bars)-1)/top])
	}
	return out.String()
}

// SpinnerStep is how long each frame of the spinner lasts.
const SpinnerStep = 100 * time.Millisecond

// Spinner returns the spinner's frame at a moment.
func Spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[uint64(now.UnixMilli()/SpinnerStep.Milliseconds())%uint64(len(frames))])
}

// Path shows a path with the home as "~".
func Path(path, home string) string {
	if rest, ok := strings.CutPrefix(path, home); ok && len(home) > 1 && (rest == "" || rest[0] == '/') {
		path = "~" + rest
	}
	return event.Line(path)
}

// Brief makes the start of untrusted text fit for one line, however long it is.
func Brief(text string) string {
	const widestScreen = 1000
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if len(first) > widestScreen {
		first, rest = strings.ToValidUTF8(first[:widestScreen], ""), first
	}
	if rest != "" {
		first += " …"
	}
	return event.Line(first)
}
