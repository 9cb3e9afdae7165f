#!/usr/bin/env bash
# Makes the README's pictures: `denoised`, `viewer`, or by default both, in this folder or in $PICTURES.
# Needs an installed hushlight, Xvfb and xdotool. It is meant for a GPU; a CPU takes many minutes.
set -euo pipefail
cd "${PICTURES:-$(dirname "$0")}"
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$work"' EXIT

denoised() {
    hushlight record gallery --size 800x450 --frames 300:301 --denoisers none asvgf -o "$work/denoised.png"
    python -c "import sys, PIL.Image; PIL.Image.open(sys.argv[1]).save('denoised.jpg', quality=88)" "$work/denoised.png"
}

viewer() {
    mkfifo "$work/display"
    Xvfb -displayfd 1 -screen 0 1600x900x24 -nolisten tcp >"$work/display" &
    read -r number <"$work/display"
    export DISPLAY=:$number XDG_SESSION_TYPE=x11 WAYLAND_DISPLAY=none
    hushlight gallery --size 1600x900 --scale 1 &
    viewer=$!
    until xdotool search --name "gallery - .* - Hushlight" >/dev/null; do kill -0 $viewer && sleep 0.2; done
    xdotool key x mousemove 100 258 sleep 0.3 click 1 sleep 0.3 # the split, and the plot
    xdotool mousemove 800 450 sleep 0.2 mousedown 1 sleep 0.2 mousemove 1180 450 sleep 0.2 mouseup 1
    xdotool mousemove 470 700 key z
    # Typing keeps the viewer from compiling the other denoisers while the history fills.
    xdotool key --delay 500 --repeat "$((2 * ${SETTLE_SECONDS:-6}))" j
    python -c "import PIL.ImageGrab; PIL.ImageGrab.grab().save('viewer.jpg', quality=88)"
    xdotool key ctrl+q
    wait $viewer
}

for picture in ${@:-denoised viewer}; do "$picture"; done
