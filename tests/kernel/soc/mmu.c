// SPDX-License-Identifier: GPL-2.0-only
/*
 * The DSPs' MMUs. remoteproc maps what the resource table asks for, and the process that plays the
 * core sees just that. Without of_xlate or DMA domains, the kernel's DMA addresses stay physical.
 */
#include "soc.h"

#include <linux/iommu.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/xarray.h>

struct page_table {
    struct iommu_domain domain;
    struct xarray pages, sections; /* physical frames, by the device's 4 KB and by its 1 MB */
};

static struct iommu_device mmu;

static struct page_table *table_of(struct iommu_domain *domain)
{
    return container_of(domain, struct page_table, domain);
}

/* The core that a device's `iommus` property names, if any. */
static struct core *core_behind(struct device *dev)
{
    u32 index;

    if (of_property_read_u32_index(dev->of_node, "iommus", 1, &index) || index >= CORE_COUNT)
        return NULL;
    return &standin_cores[index];
}

static struct iommu_device *probe_device(struct device *dev)
{
    return core_behind(dev) ? &mmu : ERR_PTR(-ENODEV);
}

static struct iommu_domain *create_table(unsigned int type)
{
    struct page_table *table;

    if (type != IOMMU_DOMAIN_UNMANAGED)
        return NULL;
    table = kzalloc(sizeof(*table), GFP_KERNEL);
    if (!table)
        return NULL;
    xa_init(&table->pages);
    xa_init(&table->sections);
    return &table->domain;
}

static void free_table(struct iommu_domain *domain)
{
    xa_destroy(&table_of(domain)->pages);
    xa_destroy(&table_of(domain)->sections);
    kfree(table_of(domain));
}

static void use_table(struct device *dev, struct iommu_domain *domain)
{
    struct core *core = core_behind(dev);

    mutex_lock(&core->mmu_lock);
    core->domain = domain;
    core->mmu_client = dev;
    /* A killed process may run a moment longer; it must not write to memory that is given back. */
    if (core->views)
        unmap_mapping_range(core->views, 0, 0, 1);
    mutex_unlock(&core->mmu_lock);
}

static int attach(struct iommu_domain *domain, struct device *dev)
{
    use_table(dev, domain);
    return 0;
}

static void detach(struct iommu_domain *domain, struct device *dev)
{
    use_table(dev, NULL);
}

static int map_page(struct iommu_domain *domain, unsigned long address, phys_addr_t physical,
                    size_t size, int protection, gfp_t gfp)
{
    struct page_table *table = table_of(domain);

    return xa_insert(size == SZ_1M ? &table->sections : &table->pages, address >> ilog2(size),
                     xa_mk_value(PFN_DOWN(physical)), gfp);
}

static size_t unmap_page(struct iommu_domain *domain, unsigned long address, size_t size,
                         struct iommu_iotlb_gather *gather)
{
    if (xa_erase(&table_of(domain)->sections, address / SZ_1M))
        return SZ_1M;
    return xa_erase(&table_of(domain)->pages, address / PAGE_SIZE) ? PAGE_SIZE : 0;
}

static phys_addr_t translate(struct iommu_domain *domain, dma_addr_t address)
{
    void *section = xa_load(&table_of(domain)->sections, address / SZ_1M);
    void *page = xa_load(&table_of(domain)->pages, address / PAGE_SIZE);

    if (section)
        return PFN_PHYS(xa_to_value(section)) + address % SZ_1M;
    return page ? PFN_PHYS(xa_to_value(page)) + address % PAGE_SIZE : 0;
}

static vm_fault_t resolve_fault(struct vm_fault *fault)
{
    struct core *core = core_of(fault->vma->vm_file);
    unsigned long address = fault->pgoff << PAGE_SHIFT;
    vm_fault_t result = VM_FAULT_SIGBUS;

    mutex_lock(&core->mmu_lock);
    if (core->domain && !fatal_signal_pending(current)) {
        phys_addr_t physical = translate(core->domain, address);

        if (physical)
            result = vmf_insert_pfn(fault->vma, fault->address, PFN_DOWN(physical));
        else
            report_iommu_fault(core->domain, core->mmu_client, address, 0);
    }
    mutex_unlock(&core->mmu_lock);
    return result;
}

static const struct vm_operations_struct view_operations = {.fault = resolve_fault};

int standin_mmu_mmap(struct file *file, struct vm_area_struct *area)
{
    if (!(area->vm_flags & VM_SHARED))
        return -EINVAL;
    area->vm_flags |= VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP;
    area->vm_ops = &view_operations;
    WRITE_ONCE(core_of(file)->views, file->f_mapping);
    return 0;
}

static const struct iommu_domain_ops table_operations = {
    .attach_dev = attach,
    .detach_dev = detach,
    .map = map_page,
    .unmap = unmap_page,
    .iova_to_phys = translate,
    .free = free_table,
};

static const struct iommu_ops mmu_operations = {
    .owner = THIS_MODULE,
    .domain_alloc = create_table,
    .probe_device = probe_device,
    .device_group = generic_device_group,
    .default_domain_ops = &table_operations,
    .pgsize_bitmap = PAGE_SIZE | SZ_1M,
};

int standin_mmu_register(struct device *dev)
{
    return iommu_device_sysfs_add(&mmu, dev, NULL, "standin-mmu")
               ?: iommu_device_register(&mmu, &mmu_operations, dev);
}
