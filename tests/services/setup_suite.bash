# Starts real servers on free ports of the loopback interface: nginx, OpenSSH and SeaweedFS.
# SERVICES_ENV names the folder that has their programs; else they come from the PATH.
# shellcheck disable=SC2016,SC2154 # nginx has variables too, and bats sets some

# shellcheck source=tests/services/servers.bash
source "${BASH_SOURCE[0]%/*}/servers.bash"

# Nothing of the user's own may reach the tests, and no request may leave for Amazon: until SeaweedFS
# is up, the endpoint is one that kiln refuses.
isolate() {
    unset "${!AWS_@}" "${!KILN_SSH_@}" SSH_AUTH_SOCK SSL_CERT_FILE CURL_CA_BUNDLE NETRC
    export SERVERS=$BATS_SUITE_TMPDIR HOME=$BATS_SUITE_TMPDIR/home no_proxy='*' KILN_RETRIES=1
    export AWS_ENDPOINT_URL=none PATH=${SERVICES_ENV:+$SERVICES_ENV/sbin:$SERVICES_ENV/bin:}$PATH:/usr/sbin
    mkdir -p "$HOME/.ssh"
}

setup_suite() {
    isolate
    pushd "$SERVERS" >/dev/null || return
    if command -v weed >/dev/null; then start_s3; fi
    start_sftp
    start_web
    if [[ -n ${S3_PORT:-} ]]; then await_server s3 make_bucket; fi
    popd >/dev/null || return
}

teardown_suite() {
    local file
    for file in "$SERVERS"/*.process; do
        kill -KILL -- "-$(<"$file")" 2>/dev/null || true
    done
    # SeaweedFS names sockets after its ports, in a place of its own choosing.
    for file in "$SERVERS"/*.port; do
        rm -f /tmp/seaweedfs-*-"$(basename "$file" .port)".sock
    done
}

is_listening() {
    grep -qs ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6
}

# Below the ports that the kernel hands out by itself.
free_port() {
    local port
    until port=$((20000 + RANDOM % 12000)) && ! is_listening "$port" && mkdir "$SERVERS/$port.port" 2>/dev/null; do
        :
    done
    echo "$port"
}

# serve NAME COMMAND...: in a process group of its own.
serve() {
    setsid "${@:2}" </dev/null >"$SERVERS/$1.log" 2>&1 3>&- &
    echo $! >"$SERVERS/$1.process"
    disown
}

# await_server NAME COMMAND...: for as long as the server lives.
await_server() {
    local limit=$((SECONDS + 120))
    until "${@:2}"; do
        { kill -0 "$(<"$SERVERS/$1.process")" && ((SECONDS < limit)); } ||
            complain "$1 did not start: $(tail "$SERVERS/$1.log")" || return
        sleep 0.1
    done
}

start_s3() {
    export S3_PORT AWS_ENDPOINT_URL AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=open/sesame
    S3_PORT=$(free_port)
    AWS_ENDPOINT_URL=http://127.0.0.1:$S3_PORT
    mkdir s3
    jq -n '{identities: [{name: "tester", actions: ["Admin"],
            credentials: [{accessKey: env.AWS_ACCESS_KEY_ID, secretKey: env.AWS_SECRET_ACCESS_KEY}]}]}' >s3.json
    # After its first write, it holds up the next until it is 15 s old.
    serve s3 env -u AWS_ACCESS_KEY_ID -u AWS_SECRET_ACCESS_KEY GOMAXPROCS=2 \
        WEED_MASTER_VOLUME_GROWTH_COPY_1=1 weed -logtostderr server \
        -dir=s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind=127.0.0.1 -master.telemetry=false \
        -master.peers=none -master.volumeSizeLimitMB=200 -volume.max=20 -volume.minFreeSpace=0 \
        -master.port="$(free_port)" -master.port.grpc="$(free_port)" \
        -volume.port="$(free_port)" -volume.port.grpc="$(free_port)" \
        -filer.port="$(free_port)" -filer.port.grpc="$(free_port)" -filer.localSocket=filer.sock \
        -s3 -s3.config=s3.json -s3.port="$S3_PORT" -s3.port.grpc="$(free_port)" \
        -s3.port.iceberg=0 -s3.localSocket=s3.sock
}

make_bucket() {
    is_listening "$S3_PORT" || return
    s3 bucket -X PUT >/dev/null 2>&1
    s3 bucket/ready -T s3.json >/dev/null 2>&1
}

# The user `tester` is made up, and at home in $SFTP_HOME. After `touch $SERVERS/drop`, one
# connection breaks at 1.5 MB. While there is a file $SERVERS/full, no file can pass 4 kB.
start_sftp() {
    export SFTP_PORT SFTP SFTP_HOME=$SERVERS/sftp
    SFTP_PORT=$(free_port)
    SFTP=sftp://tester@127.0.0.1:$SFTP_PORT
    local program=/usr/lib/openssh/sftp-server
    if [[ -x ${SERVICES_ENV:-}/libexec/sftp-server ]]; then program=$SERVICES_ENV/libexec/sftp-server; fi
    mkdir "$SFTP_HOME"
    ssh-keygen -q -t ed25519 -N '' -f host_key
    ssh-keygen -q -t ecdsa -N '' -f other_key
    ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/id_ed25519"
    echo "[127.0.0.1]:$SFTP_PORT $(<host_key.pub)" >"$HOME/.ssh/known_hosts"
    printf '%s\n' "tester:x:$(id -u):$(id -g)::$SFTP_HOME:/bin/sh" sshd:x:65533:65533::/:/bin/false >passwd
    echo "tester:x:$(id -g):" >group
    cat >session <<END
if [ -e "$SERVERS/full" ]; then trap '' XFSZ && ulimit -f 8; fi
[ -e "$SERVERS/drop" ] || exec "$program"
"$program" | { stdbuf -o0 head -c 1500000; rm "$SERVERS/drop" && kill -KILL \$1; }
END
    cat >sshd_config <<END
ListenAddress 127.0.0.1:$SFTP_PORT
HostKey $SERVERS/host_key
HostKey $SERVERS/other_key
AuthorizedKeysFile $HOME/.ssh/id_ed25519.pub
AuthenticationMethods publickey
StrictModes no
DisableForwarding yes
PidFile none
Subsystem sftp exec sh $SERVERS/session \$PPID
END
    local sshd=(env LD_PRELOAD=libnss_wrapper.so "NSS_WRAPPER_PASSWD=$SERVERS/passwd"
        "NSS_WRAPPER_GROUP=$SERVERS/group" "$(command -v sshd)" -f "$SERVERS/sshd_config")
    # As root it wants an empty folder, which it names. A newer one shuts out those who fail to log in.
    "${sshd[@]}" -t 2>&1 | tr -d '\r' | sed -n 's/^Missing privilege separation directory: //p' | xargs -r mkdir -p
    if "${sshd[@]}" -t -o PerSourcePenalties=no 2>/dev/null; then sshd+=(-o PerSourcePenalties=no); fi
    serve sftp "${sshd[@]}" -D -e
    await_server sftp is_listening "$SFTP_PORT"
}

# $WEB has the files of $WEB_ROOT, also under slow/, which stalls until it is asked for the rest,
# whole/, which knows no ranges, mirrored/, which gives another version each time, private/, which
# wants a login, and signed/, which wants a signature.
start_web() {
    export WEB WEB_ROOT=$SERVERS/www CURL_CA_BUNDLE=$SERVERS/certificate.pem S3_OVER_TLS
    local port s3_port
    port=$(free_port) s3_port=$(free_port)
    WEB=https://127.0.0.1:$port S3_OVER_TLS=https://127.0.0.1:$s3_port
    mkdir -p "$WEB_ROOT" nginx
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=kiln \
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem 2>/dev/null
    echo 'reader:{PLAIN}hush-hush' >logins
    cat >nginx.conf <<END
daemon off;
user $(id -un) $(id -gn);
pid $SERVERS/nginx.pid;
events {}
http {
    log_format brief '\$request_method \$request_uri \$status \$http_range';
    access_log $SERVERS/requests.log brief;
    $(printf "%s_temp_path $SERVERS/nginx;\n" client_body proxy fastcgi scgi uwsgi)
    ssl_certificate $SERVERS/certificate.pem;
    ssl_certificate_key $SERVERS/key.pem;
    map \$http_range \$first_rate { "" 1; default 0; }
    server {
        listen 127.0.0.1:$port ssl;
        root $WEB_ROOT;
        location /slow/ { alias $WEB_ROOT/; limit_rate_after 300k; limit_rate \$first_rate; }
        location /whole/ { alias $WEB_ROOT/; max_ranges 0; }
        location /private/ { alias $WEB_ROOT/; auth_basic kiln; auth_basic_user_file $SERVERS/logins; }
        location /signed/ { alias $WEB_ROOT/; if (\$args != "v=2&Signature=hush-hush") { return 403; } }
        location /mirrored/ { alias $WEB_ROOT/; etag off; add_header ETag \$request_id; }
        location /moved/ { rewrite ^/moved(.*) \$1 redirect; }
        location /busy/ { return 503; }
    }
    server {
        listen 127.0.0.1:$s3_port ssl;
        client_max_body_size 0;
        location / {
            set \$asked \$request_method\$uri?\$args;
            if (\$asked ~ ^POST/bucket/unjoined/.*uploadId) { return 200 "<Error><Code>InternalError</Code></Error>"; }
            if (-f $SERVERS/down) { return 503; }
            proxy_pass http://127.0.0.1:${S3_PORT:-$port};
            proxy_set_header Host \$http_host;
        }
    }
}
END
    serve web nginx -e stderr -p "$SERVERS" -c "$SERVERS/nginx.conf"
    await_server web is_listening "$s3_port"
}
