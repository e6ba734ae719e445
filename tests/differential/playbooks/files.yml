- hosts: gpu
  become: true
  gather_facts: false
  vars: {users: [guest, careful]}
  tasks:
    - {name: folders, file: {path: /srv/data/sets, state: directory, owner: guest, group: careful, mode: "2775"}}
    - {name: into a shared folder, copy: {content: "x\n", dest: /srv/data/sets/new}}
    - {name: one line, file: path=/srv/a state=directory mode=0750}
    - {name: a symbolic mode, file: {path: /srv/plain, mode: "g=u,o+X,u+x", group: 3003}}
    - {name: touch, file: {path: /srv/a/stamp, state: touch, mode: 0600}}
    - {name: touch once, file: {path: /srv/once, state: touch, modification_time: preserve, access_time: preserve}}
    - {name: a link, file: {src: plain, dest: /srv/link, state: link}}
    - {name: a dangling link, file: {src: /none, dest: /srv/dangling, state: link, force: true, follow: false, owner: guest}}
    - {name: a link over a file, file: {src: a, dest: /srv/plain, state: link}, ignore_errors: true}
    - {name: a missing file, file: {path: /srv/none, mode: "0644"}, ignore_errors: true}
    - {name: a missing owner, file: {path: /srv/plain, owner: nobody-here}, ignore_errors: true}
    - {name: remove a tree, file: {path: /srv/old, state: absent}}
    - {name: a file, ansible.builtin.copy: {src: motd, dest: /srv/a, owner: guest, mode: "0640"}}
    - {name: into a new folder, copy: {src: motd, dest: /srv/made/here/}}
    - {name: into no folder, copy: {src: motd, dest: /srv/none/motd}, ignore_errors: true}
    - {name: not forced, copy: {src: motd, dest: /srv/plain, force: false}}
    - {name: a folder, copy: {src: tree, dest: /srv/whole, directory_mode: "0750", group: guest}}
    - {name: a folder's content, copy: {src: tree/, dest: /srv/inside, mode: preserve}}
    - {name: recurse, file: {path: /srv/whole, owner: careful, mode: "o-rwx", recurse: true}}
    - {name: on the host, copy: {src: /srv/a/motd, dest: /srv/second, remote_src: true}}
    - {name: a folder on the host, copy: {src: /srv/inside/sub, dest: /srv/made, remote_src: true}}
    - {name: through a link, copy: {content: through, dest: /srv/link, follow: true}}
    - {name: data, copy: {content: {a: [1, true, null]}, dest: /srv/data.json}}
    - {name: valid, copy: {content: "guest ALL=(ALL) /bin/true\n", dest: /srv/sudoers, validate: /usr/sbin/visudo -cf %s}}
    - {name: not valid, copy: {content: "nonsense\n", dest: /srv/sudoers, validate: /usr/sbin/visudo -cf %s}, ignore_errors: true}
    - {name: a template, template: {src: limits.conf.j2, dest: /etc/security/limits.d/gpu.conf, mode: 0644}}
    - {name: CRLF, template: {src: limits.conf.j2, dest: /srv, newline_sequence: '\r\n'}}
    - {name: as a user, copy: {content: mine, dest: /srv/data/sets/mine}, become_user: guest}
    - {name: at home, file: {path: ~/work, state: directory}, become: false}
    - {name: for a service, file: {path: /srv/www, state: directory, owner: www-data}}
    - {name: as that service, copy: {content: page, dest: /srv/www/page}, become_user: www-data}
    - {name: a pipe, file: {path: /srv/pipe, mode: "0600"}}
