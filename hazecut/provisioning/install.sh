#!/bin/sh
# Installs this node as a service. Reinstalling, also from a newer bundle, keeps the spool.
#
#   sudo sh install.sh            on the node
#   sh install.sh --prefix DIR    only copies the files, under DIR, such as a mounted SD card
set -eu

exit_with_error() {
    echo "install.sh: $1" >&2
    exit 1
}

if [ $# -eq 2 ] && [ "$1" = --prefix ] && [ -n "$2" ]; then
    root=$2
elif [ $# -eq 0 ]; then
    root=
    PATH=/usr/sbin:/usr/bin:/sbin:/bin
    [ "$(id -u)" = 0 ] || exit_with_error "run it as root: sudo sh install.sh"
    [ -d /run/systemd/system ] || exit_with_error "this system does not run systemd"
    python3 -c 'import ssl, sqlite3, tomllib' 2>/dev/null ||
        exit_with_error "a node needs Python 3.11 or newer, as in Raspberry Pi OS since Bookworm"
else
    exit_with_error "usage: sudo sh install.sh, or sh install.sh --prefix DIR"
fi

bundle_directory=$(dirname "$0")
unit_directory=$root/etc/systemd/system
umask 022
mkdir -p "$root/opt/hazecut" "$root/etc/hazecut" "$root/usr/local/bin" "$unit_directory/multi-user.target.wants"

# Precompile for this Python: compiling at each start is slow and costs a third more memory.
build_directory=$(mktemp -d)
trap 'rm -rf "$build_directory"' EXIT
python3 -m zipfile -e "$bundle_directory/hazecut-node.pyz" "$build_directory"
python3 -m compileall -qq -b -f -s "$build_directory" --invalidation-mode unchecked-hash "$build_directory"
python3 -m zipapp "$build_directory" -o "$root/opt/hazecut/hazecut-node.pyz"

install -m 644 "$bundle_directory/ca.pem" "$root/etc/hazecut/"
install -m 600 "$bundle_directory/node.toml" "$root/etc/hazecut/"
sed -i 's|^data = "spool|data = "/var/lib/hazecut-node/spool|' "$root/etc/hazecut/node.toml"
install -m 644 "$bundle_directory/hazecut-node.service" "$unit_directory/"
ln -sf /etc/systemd/system/hazecut-node.service "$unit_directory/multi-user.target.wants/"

cat >"$root/usr/local/bin/hazecut-node" <<'END'
#!/bin/sh
exec /usr/bin/python3 -I /opt/hazecut/hazecut-node.pyz --config /etc/hazecut/node.toml "$@"
END
chmod 755 "$root/usr/local/bin/hazecut-node"

if [ -z "$root" ]; then
    sync
    systemctl daemon-reload
    systemctl restart hazecut-node.service
fi

cat <<'END'
Installed; the node starts at every boot. Delete this directory and its archive: they hold its password.

Unless the sensor is on USB, turn the Pi's UART on and its login console off, once:
    sudo raspi-config nonint do_serial_hw 0
    sudo raspi-config nonint do_serial_cons 1
    sudo reboot
On a Pi 5, also set port = "/dev/ttyAMA0" in /etc/hazecut/node.toml.

Then check each link, from the sensor to the hub:
    sudo hazecut-node doctor
END
