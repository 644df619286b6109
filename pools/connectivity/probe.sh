# probe.sh listen PORT WORD    answer every connection with WORD
# probe.sh call ADDRESS PORT   print the answer
# It runs in an image that the pool can already pull, so it makes do with Python or BusyBox's nc.
if command -v python3 >/dev/null; then
  exec python3 -c '
import contextlib, socket, sys
mode, first, second = sys.argv[1:]
if mode == "listen":
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    server = socket.create_server(("", int(first)), family=family, dualstack_ipv6=both)
    while True:
        with contextlib.suppress(OSError), server.accept()[0] as caller:
            caller.send(second.encode())
try:
    print(socket.create_connection((first, int(second)), 8).recv(100).decode(errors="replace"))
except OSError as error:
    sys.exit(str(error))
' "$@"
fi
command -v nc >/dev/null || { echo "The image has neither python3 nor nc."; exit 127; }
[ "$1" = listen ] && exec nc -ll -p "$2" -e echo "$3"
exec nc -w 8 "$2" "$3"
