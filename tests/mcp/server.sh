# A server of the old revision on standard input and output, with one tool, `act`.
# It runs $1 when the tool is called, and $2 when it is asked for its revisions. Each has the request's id in $id.
# It runs $ON_INITIALIZED at the end of the handshake.

send() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
refuse() { send '"error":{"code":-32601,"message":"Method not found"}'; }
say() { send '"result":{"content":[{"type":"text","text":"'"$1"'"}]}'; }

while read -r line; do
    id=${line#*\"id\":}
    id=${id%%,*}
    case $line in
    *'"server/discover"'*) eval "$2" ;;
    *'"initialize"'*) send '"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"notifications/initialized"'*) eval "$ON_INITIALIZED" ;;
    *'"tools/list"'*) send '"result":{"tools":[{"name":"act","inputSchema":{}}]}' ;;
    *'"tools/call"'*) eval "$1" ;;
    esac
done
