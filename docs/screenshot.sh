#!/bin/sh
# Makes docs/dashboard.png: the real demo, at its approval.
# Needs Go, tmux, Chromium, ImageMagick and the DejaVu fonts.
set -eu
docs=$(cd "$(dirname "$0")" && pwd)
cols=120 rows=35
scratch=$(mktemp -d)
terminal() { tmux -u -f /dev/null -S "$scratch/tmux" "$@"; }
trap 'terminal kill-server 2>/dev/null || true; sleep 1; chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT

(cd "$docs/.." && CGO_ENABLED=0 go build -o "$scratch/proofcage" ./cmd/proofcage)
printf '[ui]\ntheme = "dark"\n' >"$scratch/config.toml"
terminal new-session -d -x $cols -y $rows env -u NO_COLOR -u TMUX TERM=xterm-256color COLORTERM=truecolor \
	XDG_CONFIG_HOME="$scratch/config" XDG_STATE_HOME="$scratch/state" XDG_CACHE_HOME="$scratch/cache" \
	"$scratch/proofcage" demo --config "$scratch/config.toml"

tries=0
until terminal capture-pane -p | grep -q 'Rehearsed:'; do
	if [ $((tries += 1)) -gt 120 ]; then
		echo "screenshot.sh: the demo did not reach its approval:" >&2
		terminal capture-pane -p >&2
		exit 1
	fi
	sleep 0.5
done

# The page paints each cell on a grid, so that box edges join whatever the font.
{
	echo '<meta charset="utf-8"><body style="margin:0;background:#10131a"><canvas></canvas><script>'
	echo "const cols = $cols, rows = $rows, captured = '$(terminal capture-pane -p -e | base64 -w0)';"
	cat <<'PAGE'
const [width, height, margin, paper, ink] = [9, 18, 12, '#10131a', '#dfe3ea'];
const canvas = document.querySelector('canvas');
[canvas.width, canvas.height] = [cols * width + 2 * margin, rows * height + 2 * margin];
const pen = canvas.getContext('2d');
const text = new TextDecoder().decode(Uint8Array.from(atob(captured), c => c.charCodeAt(0)));
let x = 0, y = 0, style = {};
for (const [token, codes] of text.matchAll(/\x1b\[([\d;]*)m|[^]/gu)) {
  if (token === '\n') {
    x = 0, y++;
  } else if (codes !== undefined) {
    for (const list = codes.split(';').map(Number); list.length;) {
      const code = list.shift();
      if (code === 0) style = {};
      if (code === 1) style.bold = true;
      if (code === 7) style.reverse = true;
      if (code === 38) style.colour = `rgb(${list.splice(0, 4).slice(1)})`;
      if (code === 39) style.colour = ink;
    }
  } else {
    const left = margin + x++ * width, top = margin + y * height;
    pen.fillStyle = style.colour ?? ink;
    if (style.reverse) {
      pen.fillRect(left, top, width, height);
      pen.fillStyle = paper;
    }
    const box = token >= '\u2500' && token <= '\u259f';
    pen.font = `${style.bold ? 'bold' : ''} ${box ? 15.5 : 15}px "DejaVu Sans Mono"`;
    pen.fillText(token, left, top + 14);
  }
}
</script>
PAGE
} >"$scratch/page.html"

width=$((cols * 9 + 24)) height=$((rows * 18 + 24))
# Chromium will not start its own sandbox as root. The page is the one made above.
"${CHROMIUM:-chromium}" --headless --no-sandbox --disable-background-networking --hide-scrollbars \
	--user-data-dir="$scratch/chromium" --window-size=$width,$((height + 200)) \
	--screenshot="$scratch/page.png" "file://$scratch/page.html" 2>/dev/null
convert "$scratch/page.png" -crop "${width}x$height+0+0" +repage +dither -colors 96 -strip "PNG8:$docs/dashboard.png"
echo "wrote $docs/dashboard.png"
