# The hosts of lab.ini, in YAML.
gpu:
  vars:
    ansible_user: ubuntu
  children:
    training:
      hosts:
        gpu[01:04]:
    legacy:
      hosts:
        k80:
          ansible_host: 192.0.2.20
          ansible_port: 2222
          gpurig_cuda: "10.1"
