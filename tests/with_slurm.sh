#!/usr/bin/env bash
# Usage, as root: with_slurm.sh COMMAND... Runs it beside a private one-node Slurm on loopback.
set -euo pipefail
# Slurm listens on the address of the host's name, so the name must be localhost.
[ "$(hostname)" = localhost ] || exec unshare --uts sh -c 'hostname localhost && exec "$@"' - "$0" "$@"
home=$(mktemp -d)
trap 'kill $(jobs -p) 2> /dev/null; wait; rm -rf "$home"' EXIT
export SLURM_CONF=$home/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=subgrade
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=36817
SlurmdPort=36818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$home/munge
SlurmUser=root
StateSaveLocation=$home
SlurmdSpoolDir=$home
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES
CONF
mungekey --keyfile "$home/key"
munged --foreground --force --key-file "$home/key" --socket "$home/munge" --pid-file "$home/munge.pid" \
    --seed-file "$home/seed" 2> "$home/munge.log" &
for _ in $(seq 100); do [ -S "$home/munge" ] || sleep 0.1; done
slurmctld -D > "$home/slurmctld.log" 2>&1 &
slurmd -D > "$home/slurmd.log" 2>&1 &
is_idle() { [ "$(sinfo --noheader --format=%T 2> /dev/null)" = idle ]; }
for _ in $(seq 60); do is_idle && break || sleep 0.5; done
is_idle || { tail "$home"/*.log >&2; exit 1; }
"$@"
