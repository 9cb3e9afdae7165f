#!/usr/bin/env bash
# Makes the README's pictures: `denoised`, `viewer`, or by default both, in this folder or in $PICTURES.
# Needs an installed hushlight, Xvfb and xdotool. On a CPU, give SETTLE_SECONDS=300; TOP=21 cuts off the
# menu bar.
set -euo pipefail
cd "${PICTURES:-$(dirname "$0")}"
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$work"' EXIT

denoised() {
    hushlight record gallery --size 800x450 --frames 300:301 --denoisers none kpcn -o "$work/denoised.png"
    python -c "import sys, PIL.Image; PIL.Image.open(sys.argv[1]).save('denoised.jpg', quality=88)" "$work/denoised.png"
}

viewer() {
    mkfifo "$work/display"
    Xvfb -displayfd 1 -screen 0 1600x900x24 -nolisten tcp >"$work/display" &
    read -r number <"$work/display"
    export DISPLAY=:$number XDG_SESSION_TYPE=x11 WAYLAND_DISPLAY=none
    hushlight gallery --size 1600x900 --scale 1 --denoiser kpcn &
    viewer=$!
    until xdotool search --name "kpcn - Hushlight" >/dev/null; do kill -0 $viewer; sleep 0.2; done
    xdotool key space key x key z # pause, split and magnify
    xdotool mousemove 745 229 sleep 0.2 mousedown 2 # while a button is down, no other denoiser is compiled
    sleep "${SETTLE_SECONDS:-8}"
    python -c "import PIL.ImageGrab; PIL.ImageGrab.grab((0, ${TOP:-0}, 1600, 900)).save('viewer.jpg', quality=88)"
    kill $viewer
    wait $viewer || true
}

for picture in ${@:-denoised viewer}; do "$picture"; done
