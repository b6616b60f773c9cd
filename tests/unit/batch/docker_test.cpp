#include <gmock/gmock.h>

#include "batch/docker/container_attribution.hpp"

namespace memwarden {
namespace {

TEST(Docker, ParsesContainerIdUnderEitherCgroupDriver) {
  const std::string id(64, 'a');
  EXPECT_EQ(parse_container_id("docker-" + id + ".scope").value_or(ContainerId{}).id, id);
  EXPECT_EQ(parse_container_id(id).value_or(ContainerId{}).id, id);
  EXPECT_FALSE(parse_container_id("docker.service"));
  EXPECT_FALSE(parse_container_id(std::string(63, 'a') + '\n'));
}

TEST(Docker, ClaimedPathsAreMountsAndLabel) {
  const auto found = parse_container(
      R"([{"Names":["/web"],"Mounts":[{"Source":"/x/dir_7/out"}],"Labels":{"memwarden.sandbox":"/x/dir_8"}}])");
  EXPECT_THAT(found.value_or(Container{}).claimed_paths, testing::ElementsAre("/x/dir_7/out", "/x/dir_8"));
  EXPECT_FALSE(parse_container("[]"));
}

TEST(Docker, UniverseNameHasJobSlotAndStarter) {
  const DockerUniverseName name =
      parse_docker_universe_name("HTCJob12_3_slot1_4_PID567").value_or(DockerUniverseName{});
  EXPECT_EQ(std::tie(name.job_id, name.slot, name.starter_pid), std::tuple("12.3", "slot1_4", 567));
  EXPECT_FALSE(parse_docker_universe_name("HTCJob12_3_PID567"));
}

TEST(Docker, ClientMatchesOneContainerOfItsOwnSandbox) {
  const std::vector<std::string> arguments{"docker", "run", "-v", "/x/dir_7:/work", "image"};
  EXPECT_TRUE(matches_docker_command(arguments, "/x/dir_7", false));
  EXPECT_FALSE(matches_docker_command(arguments, "/x/dir_7", true));
  EXPECT_FALSE(matches_docker_command(arguments, "/x/dir_8", false));
  EXPECT_FALSE(matches_docker_command(std::vector<std::string>{"docker", "ps"}, "/x/dir_7", false));
}

}  // namespace
}  // namespace memwarden
