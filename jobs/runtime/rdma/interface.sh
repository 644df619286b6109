# Points NCCL at the interface whose network holds $TRAINSHED_NODE_ADDRESS, unless it is told another.
# On the host's network it would take the first one, which may be a bridge that no other node reaches.
if [ -z "${NCCL_SOCKET_IFNAME+set}" ] && NCCL_SOCKET_IFNAME=`
  IFS=.
  set -- $TRAINSHED_NODE_ADDRESS
  unset IFS
  [ $# = 4 ] || exit
  address=$(($1 | $2 << 8 | $3 << 16 | $4 << 24)) narrowest=0 found=
  while read -r name network gateway _ _ _ _ mask _; do
    [ "$gateway" = 00000000 ] && [ $((address & 0x$mask)) = $((0x$network)) ] || continue
    [ $((0x$mask)) -le $narrowest ] || narrowest=$((0x$mask)) found=$name
  done </proc/net/route
  [ -n "$found" ] && echo "=$found"`; then
  export NCCL_SOCKET_IFNAME
else
  [ -n "$NCCL_SOCKET_IFNAME" ] || unset NCCL_SOCKET_IFNAME
fi
