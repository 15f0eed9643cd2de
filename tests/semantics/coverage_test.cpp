// Every supported mnemonic runs, in each of its encodings, on every target that has it.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>

#include "base/text.h"
#include "isa/catalogue.h"
#include "machine/observer.h"
#include "semantics/example.h"
#include "semantics/operation.h"
#include "support/snippet.h"

namespace lanewise::semantics {
namespace {

using Setting = Example::Setting;

std::string form_name(const std::string& mnemonic, const isa::Instruction& form) {
  return fmt::format("{} {} {}", mnemonic, name(form.encoding), name(form.extension));
}

class Recorder : public machine::Observer {
 public:
  void on_step(const machine::Step& step) override {
    seen.insert(form_name(step.instruction.mnemonic, step.instruction));
    for (const isa::Instruction& half : step.instruction.halves)
      seen.insert(form_name(half.mnemonic, step.instruction));
  }

  std::set<std::string> seen;
};

/// Code in place of --set, so that many examples can share a run. The buffer's address is in s[100:101], and v255 is
/// zero, which also serves as every address within it.
std::string set_up(const Example& example, const isa::Instruction& form) {
  std::string code = "s_mov_b64 exec, -1\ns_mov_b32 m0, 0\n";
  for (const isa::Operand& operand : form.operands)
    if (is_memory(form.encoding) && operand.kind == isa::Operand::Kind::vgpr)
      code += fmt::format("v_mov_b32 v{}, 0\n", operand.value);
  for (const Setting& setting : example.settings) {
    if (setting.operand.kind == isa::Operand::Kind::agpr) continue;
    for (u32 word = 0; word < setting.operand.count; ++word) {
      const std::string value = setting.kind == Setting::Kind::buffer
                                    ? fmt::format("s{}", 100 + word)
                                    : std::to_string(bit_field(setting.bits, 32 * word, 32));
      code += fmt::format("{0}_mov_b32 {0}{1}, {2}\n", setting.operand.is_vector() ? 'v' : 's',
                          setting.operand.value + word, value);
    }
  }
  return code;
}

std::string as_words(const isa::Instruction& instruction) {
  std::string code;
  for (u32 i = 0; i < instruction.size / 4; ++i) code += fmt::format(".long {:#x}\n", instruction.words[i]);
  return code;
}

/// Whether it may end the wave, or change how later instructions run.
bool needs_own_run(const std::string& mnemonic) {
  for (const char* start :
       {"s_endpgm", "s_set", "s_trap", "s_sendmsghalt", "s_code_end", "v_illegal", "s_round", "s_denorm"})
    if (mnemonic.starts_with(start)) return true;
  return mnemonic.ends_with("_fork") || mnemonic.ends_with("_join");
}

class Coverage : public testing::TestWithParam<const char*> {};

TEST_P(Coverage, EverySupportedFormRuns) {
  Recorder recorder;
  test::Snippet snippet(GetParam());
  snippet.buffer("s[100:101]", std::vector<u32>(Example::kBufferBytes / 4)).observe(recorder);
  const auto stop_of = [&](const std::string& code) {
    const test::Outcome outcome = snippet.run(code);
    return outcome.fault ? fmt::format("{}: {}", outcome.fault->place.instruction, outcome.fault->message) : "";
  };

  std::vector<std::string> expected;
  std::string together;
  u32 compute = 0, supported = 0;
  for (const auto& [mnemonic, forms] : isa::catalogue(snippet.target())) {
    if (is_graphics(forms[0].encoding)) continue;
    const Operation* operation = operations().find(mnemonic, snippet.target().isa);
    ASSERT_TRUE(operation) << mnemonic << " is neither defined nor refused";
    EXPECT_FALSE(operation->summary.empty()) << mnemonic;
    compute += operation->support != Support::graphics;
    if (!operation->supported()) continue;
    ++supported;

    const Example shown = example(mnemonic, forms[0], snippet.target());
    std::string code = set_up(shown, forms[0]) + join(shown.lines, "\n") + "\n";
    for (std::size_t i = 1; i < forms.size(); ++i) code += set_up(shown, forms[i]) + as_words(forms[i]);
    if (mnemonic == "s_code_end" || mnemonic == "v_illegal" || mnemonic == "s_trap" || mnemonic == "s_sendmsghalt") {
      EXPECT_TRUE(stop_of(code).starts_with(mnemonic)) << mnemonic << " must stop the wave";
      continue;
    }
    for (const isa::Instruction& form : forms) expected.push_back(form_name(mnemonic, form));
    if (needs_own_run(mnemonic))
      EXPECT_EQ(stop_of(code), "");
    else
      together += code;
  }
  ASSERT_EQ(stop_of(together), "");
  for (const std::string& form : expected) EXPECT_TRUE(recorder.seen.contains(form)) << form << " did not run";
  EXPECT_GT(compute, 800);
  EXPECT_GE(supported * 100, compute * 99);
}

INSTANTIATE_TEST_SUITE_P(Targets, Coverage, testing::ValuesIn(test::kTargets),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace lanewise::semantics
