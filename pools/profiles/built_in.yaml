# Every kind of hardware comes with each network: `nvidia`, `nvidia-roce` and `nvidia-ib`.
# `rdma` is added for both RoCE and InfiniBand; `roce` and `ib` for one of them.

cpu:
  settings:
    vendor: cpu
    env_without_cards: {NVIDIA_VISIBLE_DEVICES: void}
  rdma:
    capabilities: [IPC_LOCK]
    host_network: true

nvidia:
  settings:
    vendor: nvidia
    accelerator: nvidia.com/gpu
    # CUDA images ask for every GPU of the node unless told otherwise.
    env_without_cards: {NVIDIA_VISIBLE_DEVICES: void}
  rdma:
    capabilities: [IPC_LOCK]
    extra_resources: {rdma/hca: "1"}
  roce:
    # RoCE takes its addresses from the NIC's network interface, which a pod's own network lacks.
    host_network: true
    env: {NCCL_IB_TC: "106", NCCL_CROSS_NIC: "0"}
  ib:
    env: {NCCL_SOCKET_IFNAME: eth0, NCCL_CROSS_NIC: "0"}

ascend:
  settings: &ascend
    vendor: ascend
    accelerator: huawei.com/Ascend910
    host_mounts:
      - host_path: /usr/local/Ascend/driver
      - host_path: /usr/local/Ascend/add-ons
      - host_path: /etc/localtime
    env_from_annotations: {ASCEND_VISIBLE_DEVICES: huawei.com/Ascend910}
    rank_table_annotation: ascend.kubectl.kubernetes.io/ascend-910-configuration
    card_counts: [1, 2, 4, 8]
    distributed_card_counts: [1, 2, 4, 8]
  rdma: &ascend-rdma
    capabilities: [IPC_LOCK]
    host_network: true

ascend-half:
  settings:
    <<: *ascend
    node_selector: {accelerator-type: half}
    card_counts: [1, 2, 4]
    distributed_card_counts: [1, 2, 4]
  rdma: *ascend-rdma

ascend-card:
  settings:
    <<: *ascend
    node_selector: {accelerator-type: card}
    card_counts: [1, 2]
    distributed_card_counts: [2]
  rdma: *ascend-rdma

ascend-vnpu:
  settings:
    <<: *ascend
    accelerator: huawei.com/Ascend910-2c
    env_from_annotations: {}
    rank_table_annotation: ""
    card_counts: [1]
    distributed_card_counts: [1]
  rdma: *ascend-rdma

ascend-910b:
  settings: &ascend-910b
    <<: *ascend
    labels: {ring-controller.atlas: ascend-910b}
    node_selector: {accelerator-type: module-910b-8}
    host_mounts:
      - host_path: /usr/local/Ascend/driver
      - host_path: /etc/localtime
    card_counts: [1, 2, 3, 4, 5, 6, 7, 8]
    distributed_card_counts: [1, 2, 3, 4, 5, 6, 7, 8]
  rdma: *ascend-rdma

ascend-910b-16:
  settings:
    <<: *ascend-910b
    node_selector: {accelerator-type: module-910b-16}
    card_counts: [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16]
    distributed_card_counts: [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16]
  rdma: *ascend-rdma

ascend-a3:
  settings:
    <<: *ascend-910b
    node_selector: {accelerator-type: module-a3-16}
    card_counts: [1, 2, 4, 6, 8, 10, 12, 14, 16]
    distributed_card_counts: [2, 4, 6, 8, 10, 12, 14, 16]
  rdma: *ascend-rdma

ascend-a3-super-pod:
  settings:
    <<: *ascend-910b
    node_selector: {accelerator-type: module-a3-16-super-pod}
    card_counts: [1, 2, 4, 6, 8, 10, 12, 14, 16]
    distributed_card_counts: [16]
  rdma: *ascend-rdma

ascend-1980:
  settings:
    <<: *ascend
    accelerator: huawei.com/ascend-1980
    env_from_annotations: {}
    rank_table_annotation: cce.kubectl.kubernetes.io/ascend-1980-configuration
    card_counts: []
    distributed_card_counts: []
  rdma: *ascend-rdma

ppu:
  settings:
    vendor: ppu
    accelerator: alibabacloud.com/ppu
    labels: {alibabacloud.com/compute-class: gpu-hpn, alibabacloud.com/hpn-type: rdma}
    shm_size: 1000Gi
  rdma:
    annotations: {sidecar.istio.io/inject: "false"}
    host_network: true
    host_ipc: true
    privileged: true
    capabilities: [IPC_LOCK]
