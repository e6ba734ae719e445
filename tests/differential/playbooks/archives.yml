- hosts: gpu
  become: true
  gather_facts: false
  tasks:
    - {name: folders, file: {path: "/srv/{{ item }}", state: directory, mode: "0777"}, loop: [a, b, c, d, e, f, g]}
    - {name: download, get_url: {url: "{{ url }}", dest: /srv/got.tgz, checksum: "sha256:{{ digest }}", mode: "0640"}}
    - {name: into a folder, get_url: {url: "{{ url }}", dest: /srv/a, owner: guest}}
    - {name: forced, get_url: {url: "{{ url }}", dest: /srv/forced.tgz, force: true}}
    - {name: a wrong checksum, get_url: {url: "{{ url }}", dest: /srv/bad, checksum: "sha256:{{ '0' * 64 }}"}, ignore_errors: true}
    - {name: not found, get_url: {url: "{{ url }}x", dest: /srv/bad}, ignore_errors: true}
    - {name: a tar, unarchive: {src: pkg.tgz, dest: /srv/a}}
    - {name: what was downloaded, unarchive: {src: /srv/got.tgz, dest: /srv/b, remote_src: true, extra_opts: [--strip-components=1]}}
    - {name: a URL, unarchive: {src: "{{ url }}", dest: /srv/c, remote_src: true, exclude: [pkg-1/doc], owner: root, group: root}}
    - {name: a zip, unarchive: {src: doc.zip, dest: /srv/d, creates: /srv/d/doc}}
    - {name: with a dot, unarchive: {src: dot.tar.xz, dest: /srv/e}}
    - {name: without root, unarchive: {src: pkg.tgz, dest: /srv/f, creates: /srv/f/pkg-1}, become: false}
    - {name: a part, unarchive: {src: pkg.tgz, dest: /srv/g, include: [pkg-1/bin]}}
    - {name: no folder, unarchive: {src: pkg.tgz, dest: /srv/none}, ignore_errors: true}
    - {name: no archive, unarchive: {src: /etc/passwd, dest: /srv/g, remote_src: true}, ignore_errors: true}
