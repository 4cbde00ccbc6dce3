#!/bin/sh
# Makes a certificate authority, the gateway's certificate and random passwords, for Kubernetes or Compose.
# Run again, it renews the certificate and keeps the rest.
set -eu

if [ $# -eq 0 ]; then
  echo "usage: $0 FOLDER [NAME|ADDRESS]...   the names and addresses by which robots reach the gateway" >&2
  exit 2
fi
folder=$1
shift

names=DNS:fleetsift-ingest,DNS:fleetsift-scorer,DNS:fleetsift-curator,DNS:localhost,IP:127.0.0.1
for name; do
  case $name in
    "" | *[!A-Za-z0-9.:*-]* | *.*:* | *[G-Zg-z]*:*) echo "$0: '$name' is no host name or address; give it without a port" >&2 && exit 2 ;;
    *:*) names=$names,IP:$name ;;
    *[!0-9.]*) names=$names,DNS:$name ;;
    *) names=$names,IP:$name ;;
  esac
done

umask 077
mkdir -p "$folder"
chmod 700 "$folder"
cd "$folder"
mkdir -p tls

random() { openssl rand -hex 24; }
[ -e scorer.env ] || echo "FLEETSIFT_SCORER_TOKEN=$(random)" >scorer.env
[ -e backends.env ] || printf '%s\n' "PGPASSWORD=$(random)" \
  "FLEETSIFT_S3_ACCESS_KEY=fleetsift" "FLEETSIFT_S3_SECRET_KEY=$(random)" >backends.env
[ -e postgres.env ] || sed -n 's/^PGPASSWORD=/POSTGRES_PASSWORD=/p' backends.env >postgres.env

certify() { openssl req -x509 -config /dev/null -key "$@"; }
[ -e ca.key ] || openssl ecparam -genkey -noout -name prime256v1 -out ca.key
[ -e tls/ca.crt ] || certify ca.key -out tls/ca.crt -days 7300 -subj "/CN=fleetsift authority" \
  -addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign -addext subjectKeyIdentifier=hash
[ -e tls/tls.key ] || openssl ecparam -genkey -noout -name prime256v1 -out tls/tls.key
certify tls/tls.key -out tls/tls.crt -days 825 -subj /CN=fleetsift -CA tls/ca.crt -CAkey ca.key \
  -addext "subjectAltName=$names" -addext extendedKeyUsage=serverAuth,clientAuth -addext authorityKeyIdentifier=keyid

# Compose mounts tls/ for another user. On the host, the folder above it keeps others out.
chmod -R a+rX tls
echo "Robots need $folder/tls/ca.crt. Keep the rest secret."
