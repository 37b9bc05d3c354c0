// Draws a window of widgets and a table, with no screen, while the mouse wanders and clicks.
#include "imgui.h"

int main() {
  ImGui::CreateContext();
  ImGuiIO &io = ImGui::GetIO();
  io.IniFilename = nullptr;
  io.DisplaySize = {900, 700};
  io.Fonts->Build();
  float colour[4] = {0.2f, 0.4f, 0.6f, 1}, level = 0;
  char name[64] = "name";
  bool is_on = false;
  int choice = 0;
  for (int frame = 0; frame < 300; frame++) {
    io.AddMousePosEvent(70 + frame / 4 * 37 % 300, 90 + frame / 4 * 11 % 400);
    io.AddMouseButtonEvent(0, frame % 4 == 1);
    io.AddInputCharacter('a' + frame % 26);
    ImGui::NewFrame();
    ImGui::SetNextWindowSize({500, 600});
    ImGui::Begin("Widgets");
    ImGui::TextWrapped("Frame %d of a run that has no screen to draw on.", frame);
    ImGui::Checkbox("On", &is_on);
    ImGui::SliderFloat("Level", &level, 0, 10);
    ImGui::InputText("Name", name, sizeof name);
    ImGui::Combo("Choice", &choice, "one\0two\0three\0");
    ImGui::ColorEdit4("Colour", colour);
    ImGui::PlotLines("Plot", colour, 4);
    if (ImGui::BeginTable("Table", 3, ImGuiTableFlags_Borders | ImGuiTableFlags_Resizable | ImGuiTableFlags_ScrollY)) {
      for (int cell = 0; cell < 90; cell++) {
        ImGui::TableNextColumn();
        if (ImGui::TreeNode(name + cell % 64, "Cell %d", cell)) {
          ImGui::SmallButton("Press");
          ImGui::TreePop();
        }
      }
      ImGui::EndTable();
    }
    ImGui::End();
    ImGui::Render();
  }
  ImGui::DestroyContext();
}
