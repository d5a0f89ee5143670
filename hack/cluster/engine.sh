#!/bin/bash
# Process 1 of a private Docker engine: engine.sh TREE STATE. See engine.py.
set -eu
tree=$1 state=$2

# From here on every program is Debian 13's, whatever the machine runs.
mount --bind "$tree/etc" /etc
mount --bind "$tree/usr" /usr
mount -t tmpfs tmpfs /run
export PATH=/usr/sbin:/usr/bin
hash -r
ip link set lo up

# Mount the cgroups again, so that they show this namespace's root and are writable.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  umount --lazy /sys/fs/cgroup
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  # A group that hands controllers to its children may hold no process itself.
  mkdir -p /sys/fs/cgroup/engine
  echo $$ > /sys/fs/cgroup/engine/cgroup.procs
  for controller in $(< /sys/fs/cgroup/cgroup.controllers); do
    echo "+$controller" > /sys/fs/cgroup/cgroup.subtree_control || true
  done
else
  umount --recursive /sys/fs/cgroup
  mount -t tmpfs tmpfs /sys/fs/cgroup
  # A hierarchy mounts only with the very controllers it already has, such as "cpu,cpuacct".
  while IFS=: read -r _ controllers _; do
    [ -n "$controllers" ] || continue
    directory=/sys/fs/cgroup/${controllers#name=}
    mkdir "$directory"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$directory"
    if [[ $controllers == *,* ]]; then
      for controller in ${controllers//,/ }; do ln -s "$controllers" "/sys/fs/cgroup/$controller"; done
    fi
  done < /proc/self/cgroup
  if [ ! -e /sys/fs/cgroup/systemd ]; then
    mkdir /sys/fs/cgroup/systemd
    mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd
  fi
fi

mount --make-rshared /
dockerd --data-root "$state/docker" --host "unix://$state/docker.sock" --exec-opt native.cgroupdriver=cgroupfs &
wait
