/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What resctrl knows of RMIDs, and shows in no file. User space runs these programs on a directory
 * of resctrl that it has open. They take no lock, so a read may fail, and then gives zeros.
 */
#pragma once

/* resctrl keeps a pointer to its own object in the node of each directory. */
static __always_inline void* object_of_directory(__u64 fd) {
    struct task_struct* task = current_task();
    struct file** table = BPF_CORE_READ(task, files, fdt, fd);
    struct file* file = NULL;

    bpf_probe_read_kernel(&file, sizeof(void*), table + fd);

    struct kernfs_node* node = BPF_CORE_READ(file, f_inode, i_private);

    return BPF_CORE_READ(node, priv);
}

/* The CLOSID and RMID of a group. */
SEC("raw_tp")
int BPF_PROG(identify, __u64 fd) {
    struct rdtgroup* group = object_of_directory(fd);

    if (!group) return -1;
    return (int)(BPF_CORE_READ(group, closid) << 16 | BPF_CORE_READ(group, mon.rmid));
}

enum { LIMBO_WORDS = 64, LIMBO_DOMAINS = 128 }; /* That is room for 4,096 RMIDs. */

/* A bit for each RMID in limbo. User space clears it, and says how many words a bitmap has. */
__u64 limbo[LIMBO_WORDS];
__u32 limbo_words;

/* This is a global function, so that the verifier walks its loop only once. */
__noinline int add_to_limbo(__u64 bitmap) {
    for (__u32 i = 0; i < LIMBO_WORDS && i < limbo_words; i++) {
        __u64 word = 0;

        bpf_probe_read_kernel(&word, sizeof(word), (__u64*)bitmap + i);
        limbo[i] |= word;
    }
    return 0;
}

/*
 * Fills `limbo`, given info/L3_MON. A freed RMID is in limbo until every domain has cleared its
 * bit. Returns nonzero if the kernel is of an unknown kind, or its list of domains has just
 * changed.
 */
SEC("raw_tp")
int BPF_PROG(find_limbo, __u64 fd) {
    void* head = monitoring_domains(object_of_directory(fd));
    void* domain = head;
    __s64 offset = offset_of_busy_rmids();

    if (offset < 0) return 1;
    for (int i = 0; i < LIMBO_DOMAINS; i++) {
        __u64 bitmap = 0;

        if (bpf_probe_read_kernel(&domain, sizeof(domain), domain)) return 1;
        if (domain == head) return 0;
        bpf_probe_read_kernel(&bitmap, sizeof(bitmap), domain + offset);
        add_to_limbo(bitmap);
    }
    return 1;
}
