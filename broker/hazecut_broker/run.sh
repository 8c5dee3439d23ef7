#!/bin/sh
# Runs Mosquitto from the current directory, and reloads it whenever the file `reload` appears.
# Unlike a signal, a file works across containers and users. $1 may name the program.
set -eu
umask 077

# Until Mosquitto has set its own handlers, the signals to reload and to save would end it.
trap '' HUP USR1
rm -f reload

# Killed before it has saved the stream processor's session, Mosquitto would come back without it,
# and acknowledge readings that it queues for nobody. So a new one saves at each tick for a minute.
save_ticks=240
if [ -e mosquitto.db ]; then
    save_ticks=0
fi

while sleep 0.25 && kill -0 $$ 2>/dev/null; do
    if [ -e reload ]; then
        rm -f reload
        kill -HUP $$
    fi
    if [ "$save_ticks" -gt 0 ]; then
        save_ticks=$((save_ticks - 1))
        kill -USR1 $$
    fi
done &

# mawk waits for a full buffer unless it is told otherwise, and other awks lack that option.
awk_options=
if awk -W version 2>&1 </dev/null | grep -q '^mawk'; then
    awk_options="-W interactive"
fi
rm -f log.fifo
mkfifo log.fifo
# shellcheck disable=SC2086
(rm -f log.fifo && exec awk $awk_options -f filter-log.awk >&2) <log.fifo &

exec "${1:-mosquitto}" -c mosquitto.conf 2>log.fifo
