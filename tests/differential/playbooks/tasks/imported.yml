- name: imported
  copy: {content: "{{ given }} {{ own }}", dest: /srv/imported}
  vars: {own: task}
- {name: a file beside its task, copy: src=motd dest=/srv/motd}
