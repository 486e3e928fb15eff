#pragma once

#include "contract/contract.h"

namespace rdt::contract {

template <class Rig>
class ResctrlContract : public Rig::Fixture {};
TYPED_TEST_SUITE_P(ResctrlContract);

TYPED_TEST_P(ResctrlContract, GroupsAreListedIdentifiedAndRemoved) {
    TypeParam rig;
    const Machine machine = attached(rig.open());
    Resctrl& resctrl = *machine.resctrl;
    rig.make_class("gold");
    const GroupEntry root = group_at(resctrl, "");
    const GroupEntry gold = group_at(resctrl, "gold");
    const GroupEntry web = must(resctrl.create(gold, "web"));
    EXPECT_TRUE(root.is_control() && gold.is_control());
    EXPECT_EQ(web.path, "gold/mon_groups/web");
    EXPECT_EQ(web.parent, gold.inode);
    EXPECT_THAT(must(resctrl.groups()), ElementsAre(root, gold, web));
    EXPECT_EQ(errno_of(resctrl.create(gold, "web")), EEXIST);

    const GroupId of_root = must(resctrl.identify(root));
    const GroupId of_gold = must(resctrl.identify(gold));
    const GroupId of_web = must(resctrl.identify(web));
    EXPECT_EQ(of_root.closid + of_root.rmid, 0);
    EXPECT_NE(of_gold.closid, 0);
    EXPECT_NE(of_gold.rmid, 0);
    EXPECT_EQ(of_web.closid, of_gold.closid);
    EXPECT_THAT(of_web.rmid, Not(testing::AnyOf(0, of_gold.rmid)));

    EXPECT_EQ(resctrl.read(web, 0, kTotal).gap, Reason::kNone);
    must(resctrl.remove(web));
    EXPECT_EQ(resctrl.read(web, 0, kTotal).gap, Reason::kGroupRemoved);
    EXPECT_EQ(errno_of(resctrl.remove(web)), ENOENT);
    EXPECT_EQ(errno_of(resctrl.identify(web)), ENOENT);
    EXPECT_EQ(errno_of(resctrl.tasks(web)), ENOENT);
    EXPECT_EQ(errno_of(resctrl.cpus(web)), ENOENT);
    EXPECT_EQ(errno_of(resctrl.set_cpus(web, {})), ENOENT);

    const GroupEntry again = must(resctrl.create(gold, "web"));
    EXPECT_NE(again.inode, web.inode);
    EXPECT_EQ(errno_of(resctrl.identify(web)), ENOENT);

    must(resctrl.remove(gold));
    EXPECT_THAT(must(resctrl.groups()), ElementsAre(root));
    EXPECT_EQ(errno_of(resctrl.create(gold, "late")), ENOENT);
}

TYPED_TEST_P(ResctrlContract, AGroupThatIsMadeAnewIsAnotherGroup) {
    TypeParam rig;
    const Machine machine = attached(rig.open());
    Resctrl& resctrl = *machine.resctrl;
    const GroupEntry root = group_at(resctrl, "");
    const GroupEntry old = must(resctrl.create(root, "web"));
    must(resctrl.remove(old));
    const GroupEntry anew = must(resctrl.create(root, "web"));

    EXPECT_EQ(resctrl.read(old, 0, kTotal).gap, Reason::kGroupRemoved);
    EXPECT_EQ(errno_of(resctrl.move_thread(rig.spawn(1), root, old)), ENOENT);
    EXPECT_EQ(errno_of(resctrl.tasks(old)), ENOENT);
    EXPECT_EQ(errno_of(resctrl.cpus(old)), ENOENT);
    EXPECT_EQ(errno_of(resctrl.set_cpus(old, {1})), ENOENT);
    EXPECT_EQ(errno_of(resctrl.remove(old)), ENOENT);
    EXPECT_THAT(must(resctrl.groups()), ElementsAre(root, anew));
}

TYPED_TEST_P(ResctrlContract, RmidsRunOutAndOneThatTagsLinesIsNotFreeAtOnce) {
    TypeParam rig;
    rig.free_rmids();
    const Machine machine = attached(rig.open());
    Resctrl& resctrl = *machine.resctrl;
    const GroupEntry root = group_at(resctrl, "");
    GroupEntry last;
    for (uint32_t rmid = 1; rmid < resctrl.features().rmids; rmid++)
        last = must(resctrl.create(root, std::to_string(rmid)));
    EXPECT_EQ(errno_of(resctrl.create(root, "more")), ENOSPC);

    const uint32_t tid = rig.spawn(1);
    rig.put(last.path, tid);
    rig.work(tid);
    EXPECT_GT(resctrl.read(last, 0, kOccupancy).value, 0U);
    const uint16_t rmid = must(resctrl.identify(last)).rmid;
    EXPECT_THAT(resctrl.limbo(), ElementsAre());
    must(resctrl.remove(last));
    EXPECT_EQ(errno_of(resctrl.create(root, "more")), EBUSY);
    EXPECT_THAT(resctrl.limbo(), ElementsAre(rmid));
}

TYPED_TEST_P(ResctrlContract, AControlGroupCountsItsChildrenUntilTheyAreRemoved) {
    TypeParam rig;
    const Machine machine = attached(rig.open());
    Resctrl& resctrl = *machine.resctrl;
    rig.make_class("gold");
    const GroupEntry gold = group_at(resctrl, "gold");
    const GroupEntry web = must(resctrl.create(gold, "web"));
    const uint32_t tid = rig.spawn(1);
    rig.put("gold", tid);
    const uint64_t own = rig.work(tid);
    rig.put(web.path, tid);
    const uint64_t childs = rig.work(tid);

    ASSERT_GT(std::min(own, childs), 0U);
    EXPECT_EQ(resctrl.read(web, 0, kTotal).value, childs);
    EXPECT_EQ(resctrl.read(web, 1, kTotal).value, 0U);
    EXPECT_EQ(resctrl.read(gold, 0, kTotal).value, own + childs);
    EXPECT_THAT(must(resctrl.tasks(gold)), ElementsAre(tid));

    must(resctrl.remove(web));
    EXPECT_EQ(resctrl.read(gold, 0, kTotal).value, own);
    const uint64_t later = rig.work(tid);
    EXPECT_EQ(resctrl.read(gold, 0, kTotal).value, own + later);
}

TYPED_TEST_P(ResctrlContract, AThreadMovesOnlyFromWhereItWasSeen) {
    TypeParam rig;
    const Machine machine = attached(rig.open());
    Resctrl& resctrl = *machine.resctrl;
    rig.make_class("gold");
    const GroupEntry root = group_at(resctrl, "");
    const GroupEntry gold = group_at(resctrl, "gold");
    const GroupEntry slot = must(resctrl.create(root, "slot"));
    const uint32_t tid = rig.spawn(1);

    must(resctrl.move_thread(tid, root, slot));
    EXPECT_THAT(must(resctrl.tasks(slot)), ElementsAre(tid));
    EXPECT_EQ(errno_of(resctrl.move_thread(tid, root, slot)), ESTALE);

    rig.put("gold", tid);
    EXPECT_EQ(errno_of(resctrl.move_thread(tid, slot, root)), ESTALE);
    EXPECT_EQ(errno_of(resctrl.move_thread(tid, gold, slot)), EINVAL);  // of another class
    EXPECT_THAT(must(resctrl.tasks(gold)), ElementsAre(tid));
    EXPECT_THAT(must(resctrl.tasks(slot)), IsEmpty());

    must(resctrl.remove(slot));
    EXPECT_EQ(errno_of(resctrl.move_thread(tid, gold, slot)), ENOENT);
    rig.kill(tid);
    EXPECT_EQ(errno_of(resctrl.move_thread(tid, gold, root)), ESRCH);
}

TYPED_TEST_P(ResctrlContract, ACpuIsInOneClassAndAtMostOneOfItsGroups) {
    TypeParam rig;
    const Machine machine = attached(rig.open());
    Resctrl& resctrl = *machine.resctrl;
    rig.make_class("gold");
    const GroupEntry root = group_at(resctrl, "");
    const GroupEntry gold = group_at(resctrl, "gold");
    const GroupEntry first = must(resctrl.create(root, "first"));
    const GroupEntry second = must(resctrl.create(root, "second"));
    const GroupEntry inner = must(resctrl.create(gold, "inner"));

    must(resctrl.set_cpus(first, {1, 2, 3}));
    must(resctrl.set_cpus(second, {2}));
    EXPECT_THAT(must(resctrl.cpus(first)), ElementsAre(1, 3));
    EXPECT_THAT(must(resctrl.cpus(root)), ElementsAre(0, 1, 2, 3));

    must(resctrl.set_cpus(gold, {3}));
    EXPECT_THAT(must(resctrl.cpus(first)), ElementsAre(1));
    EXPECT_EQ(errno_of(resctrl.set_cpus(first, {1, 3})), EINVAL);
    EXPECT_EQ(errno_of(resctrl.set_cpus(root, {0})), EINVAL);  // the rest would have no class

    must(resctrl.set_cpus(inner, {3}));
    must(resctrl.set_cpus(gold, {3}));
    EXPECT_THAT(must(resctrl.cpus(inner)), IsEmpty());

    must(resctrl.remove(gold));
    EXPECT_THAT(must(resctrl.cpus(root)), ElementsAre(0, 1, 2, 3));
    EXPECT_THAT(must(resctrl.cpus(second)), ElementsAre(2));
}

TYPED_TEST_P(ResctrlContract, TheLockAndLeasesAreSeenByOthersAndEndWithTheirHolder) {
    TypeParam rig;
    const Machine one = attached(rig.open());
    const Machine other = attached(rig.open());
    Resctrl& ours = *one.resctrl;
    Resctrl& theirs = *other.resctrl;

    EXPECT_TRUE(ours.lock(LockMode::kShared));
    EXPECT_TRUE(theirs.lock(LockMode::kShared));
    EXPECT_FALSE(ours.lock(LockMode::kExclusive));
    EXPECT_TRUE(theirs.lock(LockMode::kExclusive)) << "a failure leaves no lock held";
    EXPECT_FALSE(ours.lock(LockMode::kShared));
    EXPECT_THAT(ours.lock_holder(), testing::StartsWith("pid "));

    EXPECT_TRUE(theirs.hold_lease(7, true));
    EXPECT_FALSE(theirs.leased_by_others(7));
    EXPECT_TRUE(ours.leased_by_others(7));
    EXPECT_FALSE(ours.leased_by_others(8));
    EXPECT_TRUE(ours.hold_lease(7, true));
    EXPECT_TRUE(theirs.leased_by_others(7));
    EXPECT_TRUE(ours.hold_lease(7, false));
    EXPECT_FALSE(theirs.leased_by_others(7));

    theirs.detach();
    EXPECT_FALSE(ours.leased_by_others(7));
    EXPECT_TRUE(ours.lock(LockMode::kExclusive));
}

REGISTER_TYPED_TEST_SUITE_P(ResctrlContract, GroupsAreListedIdentifiedAndRemoved,
                            AGroupThatIsMadeAnewIsAnotherGroup,
                            RmidsRunOutAndOneThatTagsLinesIsNotFreeAtOnce,
                            AControlGroupCountsItsChildrenUntilTheyAreRemoved,
                            AThreadMovesOnlyFromWhereItWasSeen,
                            ACpuIsInOneClassAndAtMostOneOfItsGroups,
                            TheLockAndLeasesAreSeenByOthersAndEndWithTheirHolder);

}  // namespace rdt::contract
