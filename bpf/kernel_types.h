/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The few kernel fields that the programs read. CO-RE finds their offsets at load time, so
 * building needs no kernel's BTF.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#define MSR_IA32_PQR_ASSOC 0xc8f
#define TASK_DEAD 0x80
#define TASK_NEW 0x800
#define PF_EXITING 0x4

#ifdef __bpf__
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#endif

struct kernfs_node {
    __u64 id;
    void* priv;
};

struct cgroup_subsys_state {
    struct cgroup_subsys_state* parent;
    __u64 serial_nr;
};

struct cgroup_root {
    int hierarchy_id; /* 0 for cgroup v2 */
};

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct kernfs_node* kn;
    struct cgroup_root* root;
};

struct css_set {
    struct cgroup* dfl_cgrp;
};

struct inode {
    void* i_private;
};

struct file {
    struct inode* f_inode;
};

struct fdtable {
    struct file** fd;
};

struct files_struct {
    struct fdtable* fdt;
};

struct thread_info {
    __u32 cpu;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live; /* threads that have not begun to exit */
};

struct task_struct {
    struct thread_info thread_info;
    int on_cpu; /* this and thread_info.cpu only with CONFIG_SMP */
    unsigned int __state;
    unsigned int flags;
    int exit_state;
    int pid;
    int tgid;
    struct task_struct* real_parent;
    struct task_struct* group_leader;
    char comm[16];
    struct files_struct* files;
    struct signal_struct* signal;
    __u64 parent_exec_id;
    __u64 self_exec_id;
    struct css_set* cgroups;
    __u32 closid; /* this and rmid only with CONFIG_X86_CPU_RESCTRL */
    __u32 rmid;
};

struct linux_binprm {
    unsigned int secureexec : 1;
};

struct mongroup {
    __u32 rmid;
};

struct rdtgroup {
    __u32 closid;
    struct mongroup mon;
};

#ifdef __bpf__
#pragma clang attribute pop
#endif

/* It has never changed, and the programs keep copies of it, which CO-RE would not suit. */
struct resctrl_pqr_state {
    __u32 cur_rmid;
    __u32 cur_closid;
    __u32 default_rmid;
    __u32 default_closid;
};

/* An iterator's context is fixed. Leaving it out of CO-RE spares a search of the kernel's BTF. */
struct bpf_iter_meta {
    struct seq_file* seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta* meta;
    struct task_struct* task;
};
