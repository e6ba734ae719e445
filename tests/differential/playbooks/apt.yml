- hosts: gpu
  become: true
  gather_facts: false
  tasks:
    - {name: install, apt: {name: hello, update_cache: true, install_recommends: false}}
    - {name: fresh lists, apt: {name: [hello, hello=2.*], cache_valid_time: 3600}}
    - {name: latest, apt: name=hello state=latest}
    - {name: unknown, apt: {name: hell.}, ignore_errors: true}
    - {name: any manager, package: {name: [sl, hello]}}
    - {name: remove, apt: {name: [sl, never-heard-of], state: absent, purge: true}}
    - {name: gone, package: {name: sl, state: absent}}
