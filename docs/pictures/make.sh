#!/usr/bin/env bash
# Makes the README's two pictures. Needs an installed hushlight, xvfb-run and xdotool.
set -euo pipefail
[ -n "${VIRTUAL_SCREEN:-}" ] || VIRTUAL_SCREEN=1 exec xvfb-run -a -s "-screen 0 1280x720x24" "$0"
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

hushlight record gallery --size 800x450 --frames 300:301 --denoisers none asvgf -o "$work/denoised.png"
python -c "import sys, PIL.Image; PIL.Image.open(sys.argv[1]).save('denoised.jpg', quality=88)" "$work/denoised.png"

hushlight gallery --scale 1 &
xdotool search --sync --name "asvgf - Hushlight" mousemove 900 400 key x key space
sleep "${SETTLE_SECONDS:-10}" # for the kernels to compile and the history to fill; a CPU needs minutes
python -c "import PIL.ImageGrab; PIL.ImageGrab.grab().save('viewer.jpg', quality=88)"
xdotool key ctrl+q
wait
